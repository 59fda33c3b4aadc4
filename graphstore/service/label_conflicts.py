"""What each key learns when a capture is held back."""

from graphstore import Key, Store, TemplateFilter

from .confinement import is_inside
from .refusals import Refusal

# These name no other subject and no score: an id would identify the palm, and a score would guide a forger.
MESSAGES_BY_CODE = {
    "duplicate_image": "This image is already enrolled under another label.",
    "duplicate_palm": "This palm is already enrolled under another label.",
    "palm_mismatch": "The image matches no capture of this palm. Check `subject` and `hand`.",
    "hand_required": "The image matches no palm of this subject. If it shows the other palm, set `hand`.",
    "third_palm": "The image would be a third palm of this subject. Check `subject`.",
}
GENERAL_MESSAGE = "The label conflicts with the store. Ask a reviewer whose key has no `where`."
OWN_VALUE_NAMES = ("subject", "hand", "conflict", "index", "assessment")


def redact_label_conflict(refusal: Refusal, store: Store, key: Key) -> Refusal:
    """Return the 409 `refusal` without what `key` may not learn. For a confined key, it reads the store."""
    if key.where and not _is_other_side_inside(refusal, store, key):
        # The body is the same whether the id, the image or the palm is in use outside.
        return Refusal(409, "label_conflict", GENERAL_MESSAGE)
    fields = [field for field in refusal.fields if field != "force" or key.has_scope("admin")]
    if key.has_scope("review"):
        return Refusal(409, refusal.code, refusal.detail, fields=fields, values=refusal.values)
    values = {name: refusal.values.get(name) for name in OWN_VALUE_NAMES}
    detail = MESSAGES_BY_CODE.get(refusal.code, GENERAL_MESSAGE)
    return Refusal(409, refusal.code, detail, fields=fields, values=values)


def _is_other_side_inside(refusal: Refusal, store: Store, key: Key) -> bool:
    other_subject = refusal.values.get("other_subject")
    if other_subject is None:
        return False
    return other_subject == refusal.values["subject"] or is_inside(store, key, TemplateFilter(other_subject))
