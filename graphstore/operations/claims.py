"""The templates that a verification is against."""

import hmac
import secrets
from dataclasses import dataclass

from ..model.attributes import Where, matches_where
from ..model.template_filter import TemplateFilter
from ..storage.connection import Database
from ..storage.repository import attributes, listing, subjects

# Keys the choice of a decoy, so that a caller cannot predict it.
_DECOY_KEY = secrets.token_bytes(32)


@dataclass(frozen=True)
class Claim:
    """A claimed identity, resolved against the store."""

    template_filter: TemplateFilter
    seqs: list[int]  # ascending
    is_decoy: bool  # if so, these are another subject's templates, and the result must be discarded


def resolve_claim(
    database: Database, claimed: TemplateFilter, conceal_enrolment: bool, where: Where
) -> Claim:
    """Return the templates of the `claimed` subject, if it has the attributes `where`.

    If there are none, raise NotFound or, with `conceal_enrolment`, return those of a decoy. The same queries
    run for either outcome, and an id always gets the same decoy, so response times do not tell them apart.
    """
    claimed.require_target()
    is_excluded = bool(where) and not _matches_subject(database, claimed, where)
    if not conceal_enrolment:
        if is_excluded:
            raise claimed.create_not_found_error()
        # An id is nearly always stored as given, which saves a query.
        entries = listing.select_metadata(database, claimed)
        if not entries:
            claimed = subjects.resolve_filter(database, claimed)
            entries = listing.select_metadata(database, claimed)
        if not entries:
            raise claimed.create_not_found_error()
        return Claim(claimed, sorted(entry.seq for entry in entries), is_decoy=False)

    claimed = subjects.resolve_filter(database, claimed)
    digest = hmac.digest(_DECOY_KEY, str(claimed.subject).encode(), "sha256")
    decoy = subjects.find_palm_at(database, int.from_bytes(digest) / 256 ** len(digest)) or claimed
    if claimed.hand is None:
        decoy = TemplateFilter(decoy.subject)
    entries = listing.find_metadata(database, subjects=[str(claimed.subject), str(decoy.subject)])
    is_decoy = is_excluded or not any(map(claimed.matches, entries))
    selected = decoy if is_decoy else claimed
    return Claim(selected, sorted(entry.seq for entry in entries if selected.matches(entry)), is_decoy)


def _matches_subject(database: Database, claimed: TemplateFilter, where: Where) -> bool:
    subject = str(subjects.resolve_filter(database, claimed).subject)
    return matches_where(attributes.read_attributes(database, [subject]).get(subject, {}), where)
