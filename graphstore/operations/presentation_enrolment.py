"""Enrolment of one presentation: a single image, a burst, or both hands of one person."""

from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypedDict, cast

from .._utils.executors import open_workers
from .._utils.text import format_path
from ..errors import InputError, RejectedImage
from ..index.synchronizer import IndexSynchronizer
from ..model.assessment import get_assessment
from ..model.attributes import AttributeChanges, Where, matches_where, normalize_attributes, normalize_where
from ..model.label import Label, normalize_label
from ..model.template import StoredTemplate, Template, create_stored_template
from ..model.types import Hand, ImageKind
from ..profiles import Profile
from ..settings import StoreSettings
from ..sources.images import ImageLike
from ..storage.audit_log import AuditLog
from ..storage.connection import Database
from ..storage.repository import subjects
from .erasure import Erasure
from .outcomes import Outcome
from .pairwise import resolve_template
from .presentation_writer import PresentationOptions, PresentationWriter
from .template_spool import TemplateSpool


class EnrolKeywords(TypedDict, total=False):
    """The keyword parameters of `Store.enrol`, for its overloads."""

    session: str | None
    sample: str | None
    kind: ImageKind | None
    force: bool
    attributes: AttributeChanges | None
    replace: bool
    where: Where | None


def create_labels(
    image_count: int, subject: str, hand: Hand | Sequence[Hand], session: str | None, sample: str | None
) -> list[Label]:
    """Return the label of each image, from one `hand` or one per image. Raises InputError."""
    hands = list(hand) if isinstance(hand, list | tuple) else [cast(Hand, hand)]
    if len(hands) == 1:
        hands *= image_count
    if len(hands) != image_count:
        raise InputError(
            f"`hand` must be given once, or once per image: {image_count}, not {len(hands)} times.",
            parameters=["hand"],
        )
    return [Label(subject, image_hand, session, sample) for image_hand in hands]


def create_options(
    force: bool, replace: bool, attributes: AttributeChanges | None, where: Where | None
) -> PresentationOptions:
    """Return the options in canonical form. Raises InputError if `attributes` contradicts `where`."""
    changes, conditions = normalize_attributes(attributes), normalize_where(where)
    if not matches_where(conditions | changes, conditions):
        raise InputError(
            "`attributes` would put the subject outside `where`.",
            code="invalid_attribute",
            parameters=["attributes", "where"],
        )
    return PresentationOptions(force, replace, changes, conditions)


@dataclass(frozen=True)
class PresentationEnroller:
    """Enrols presentations in one store, and logs each outcome."""

    database: Database
    profile: Profile
    synchronizer: IndexSynchronizer
    audit_log: AuditLog
    erasure: Erasure
    settings: StoreSettings

    def enrol(
        self,
        images: Sequence[ImageLike | Template],
        labels: Sequence[Label],
        kind: ImageKind | None,
        options: PresentationOptions,
    ) -> list[Outcome]:
        """See `Store.enrol`. `labels` has one label per image, all of one subject."""
        if options.replace and not options.force and self.profile.label_checks is None:
            raise InputError(
                f"The {self.profile.name} profile cannot check that a capture shows the enrolled palm. "
                "Pass force=True to replace it anyway.",
                parameters=["force"],
            )
        given_subject, labels = labels[0].subject, list(map(normalize_label, labels))
        subject = subjects.resolve_subjects(self.database, [given_subject])[given_subject]
        batch = []
        for image, label, template in zip(images, labels, self._extract_all(images, kind), strict=True):
            source = format_path(image) if isinstance(image, str | Path) else None
            batch.append(create_stored_template(replace(label, subject=subject), source, template))
        return self.enrol_templates(batch, options)

    def enrol_templates(self, batch: Sequence[StoredTemplate], options: PresentationOptions) -> list[Outcome]:
        """Enrol templates whose labels are canonical, all or nothing. Raises HeldBack."""
        self.erasure.expire_on_close()
        # Templates are biometric data, so they stay on the store's volume.
        with closing(TemplateSpool(self.profile, self.database.directory.path)) as pending:
            for stored in batch:
                pending.append(stored)
            writer = PresentationWriter(
                self.database,
                self.profile,
                self.synchronizer,
                self.audit_log,
                self.settings,
                pending,
                options.force,
                options=options,
            )
            # A replacement deletes, so it must not run during an erasure or a compaction.
            with self.database.directory.lock_for_writing() if options.replace else nullcontext():
                if options.replace:
                    self.erasure.prepare()
                outcomes = writer.write_presentation()
        if options.replace:
            self.erasure.finish_on_close()
        return outcomes

    def _extract_all(self, images: Sequence[ImageLike | Template], kind: ImageKind | None) -> list[Template]:
        extract_image = partial(self._extract_image, kind)
        try:
            if len(images) == 1:
                return [extract_image((0, images[0]))]
            with open_workers() as workers:
                return list(workers.map(extract_image, enumerate(images)))
        except RejectedImage:
            self.audit_log.append("enrol", status="refused")
            raise

    def _extract_image(self, kind: ImageKind | None, item: tuple[int, ImageLike | Template]) -> Template:
        index, image = item
        try:
            return resolve_template(image, self.profile, kind)
        except RejectedImage as error:
            error.details |= {"index": index, "assessment": get_assessment(error).to_dict()}
            raise
