"""Fitting the EigenPalm basis and the score calibration to a store's own palms."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._utils.arrays import Floats
from .._utils.executors import open_workers
from .._utils.progress import Progress
from ..errors import InputError
from ..index.basis import Basis, fit_basis
from ..index.synchronizer import IndexSynchronizer
from ..matching.calibration import MIN_TAIL_PAIR_COUNT, Calibration
from ..matching.decision import compute_threshold
from ..matching.features import pack_features
from ..profiles import Profile
from ..storage.connection import Database, Transaction
from ..storage.contents import StoreContents
from ..storage.repository import listing, metadata, templates

MAX_TRAINING_TEMPLATE_COUNT = 10_000
MIN_TRAINING_TEMPLATE_COUNT = 2
MAX_CALIBRATION_TEMPLATE_COUNT = 1000  # half a million pairs
MIN_CALIBRATION_SUBJECT_COUNT = 10
REPORTED_RATES = 1e-1, 1e-2, 1e-3, 1e-4


@dataclass(frozen=True)
class MeasuredRate:
    """The fraction of a store's impostor pairs that reach the threshold of a stated false-match rate."""

    stated: float
    before: float
    after: float

    def to_dict(self) -> dict[str, float]:
        """Return the fields that `graphstore calibrate` prints."""
        return {"stated": self.stated, "before": self.before, "after": self.after}


@dataclass(frozen=True)
class CalibrationReport:
    """The data that a calibration was fitted on, and its effect."""

    template_count: int
    pair_count: int
    min_measured_rate: float  # lower rates are extrapolated
    rates: list[MeasuredRate]


def train_basis(database: Database, profile: Profile, synchronizer: IndexSynchronizer) -> int:
    """Refit the basis and rebuild the index. Return the number of templates that it was fitted on."""
    basis, seqs = compute_basis(database, profile, synchronizer)
    if basis is None:
        raise InputError("Training needs at least two templates. Until then the shipped basis is used.")
    store_basis(database, basis, seqs)
    synchronizer.get_snapshot()
    synchronizer.save_index()
    return len(seqs)


def compute_basis(
    database: Database, profile: Profile, synchronizer: IndexSynchronizer
) -> tuple[Basis | None, list[int]]:
    """Return a basis of the stored descriptors, or None if they are too few, and the seqs that it used."""
    sample = _sample_seqs(list(listing.list_owned_templates(database)), MAX_TRAINING_TEMPLATE_COUNT)
    pages = list(synchronizer.read_descriptors(sample))
    seqs = [seq for page_seqs, _ in pages for seq in page_seqs.tolist()]
    if len(seqs) < MIN_TRAINING_TEMPLATE_COUNT:
        return None, []
    return fit_basis(profile.descriptor, np.concatenate([descriptors for _, descriptors in pages])), seqs


def store_basis(database: Database, basis: Basis | None, seqs: list[int]) -> None:
    """Store the result of `compute_basis`."""
    data, digest = (basis.to_bytes(), basis.digest) if basis else (None, None)

    def write_basis(transaction: Transaction) -> None:
        # A template may have been deleted, or even erased, since its descriptor was read.
        is_current = listing.list_nonces(transaction).keys() >= set(seqs)
        metadata.set_basis(transaction, data, digest, is_current)
        if not is_current:
            metadata.record_pending_erasure(transaction)

    database.execute_write(write_basis)


def refit_stale_basis(
    database: Database, profile: Profile, synchronizer: IndexSynchronizer, contents: StoreContents
) -> StoreContents:
    """Return `contents` with a basis that depends on no deleted template.

    The mean and the components of a basis reveal a descriptor to anyone who has all the others.
    """
    if contents.parameters.is_basis_current:
        return contents
    basis, _ = compute_basis(database, profile, synchronizer)
    parameters = replace(
        contents.parameters, basis=basis.to_bytes() if basis else None, is_basis_current=True
    )
    return replace(contents, parameters=parameters)


def calibrate_scores(
    database: Database, profile: Profile, synchronizer: IndexSynchronizer, save: bool, progress: Progress
) -> CalibrationReport:
    """Refit the calibration on impostor pairs of the store, and store it if `save` is true."""
    scorer = synchronizer.load_scorer()
    seqs = _sample_seqs(list(listing.list_owned_templates(database)), MAX_CALIBRATION_TEMPLATE_COUNT)
    sample = [stored for page in templates.fetch_template_pages(database, seqs) for stored in page.templates]
    subjects, subject_indices = np.unique([stored.label.subject for stored in sample], return_inverse=True)
    if len(subjects) < MIN_CALIBRATION_SUBJECT_COUNT:
        raise InputError(
            f"Calibration needs {MIN_CALIBRATION_SUBJECT_COUNT} subjects, and this store has {len(subjects)}."
        )
    features = pack_features([synchronizer.encode_features(stored) for stored in sample])

    def compare_with_earlier_impostors(index: int) -> Floats:
        impostors = np.flatnonzero(subject_indices[:index] != subject_indices[index])
        return scorer.compute_similarities(sample[index].template.graph, features.select(impostors))

    rows = []
    with open_workers() as workers:
        for row in workers.map(compare_with_earlier_impostors, range(len(sample))):
            rows.append(row)
            progress(len(rows), len(sample))
    similarities = np.concatenate(rows)
    fitted = profile.scorer.calibration.refit(similarities)
    if save:
        database.execute_write(partial(metadata.set_calibration, calibration=fitted.to_json()))

    def measure_rate(calibration: Calibration, stated_rate: float) -> float:
        return float(np.mean(calibration.compute_scores(similarities) >= compute_threshold(stated_rate)))

    min_measured_rate = MIN_TAIL_PAIR_COUNT / len(similarities)
    rates = [
        MeasuredRate(rate, measure_rate(scorer.calibration, rate), measure_rate(fitted, rate))
        for rate in REPORTED_RATES
        if rate >= min_measured_rate
    ]
    return CalibrationReport(len(sample), len(similarities), min_measured_rate, rates)


def reset_calibration(database: Database) -> None:
    """Select the shipped calibration."""
    database.execute_write(partial(metadata.set_calibration, calibration=None))


def _sample_seqs(seqs: list[int], count: int) -> list[int]:
    """Return a seeded sample of at most `count` seqs, in their order."""
    indices = np.random.default_rng(0).permutation(len(seqs))[:count]
    return [seqs[index] for index in sorted(indices)]
