"""The schema of report.json. Field names and their order are the file format."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

REPORT_FORMAT = 1

MatchingCase = Literal["genuine", "general impostor", "twin impostor", "side impostor", "unseen impostor"]


class Section(BaseModel):
    """An object in report.json. Rates are fractions, and a field whose value is None is omitted."""

    # Validators are built on first use, so that a run without studies does not build theirs.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the object as report.json holds it."""
        return self.model_dump(exclude_none=True)


class Skipped(Section):
    """Replaces a section that the collection cannot support."""

    skipped: str  # the reason


class Rate(Section):
    """A measured rate with its 95% confidence interval."""

    value: float
    low: float
    high: float
    trials: int


class OperatingPoint(Section):
    """The FNMR at a target FMR, or the FNIR at a target FPIR."""

    at: float
    missed: Rate


class Curve(Section):
    """A detection error trade-off, in ascending order of threshold."""

    false_matches: list[float]
    misses: list[float]


class VerificationDefault(Section):
    """The error rates of `verify` at its default FMR, `rate`."""

    rate: float
    threshold: float
    fmr: Rate
    fnmr: Rate


class Histogram(Section):
    """The number of pairs in each score bin."""

    edges: list[float]
    genuine: list[int]
    impostor: list[int]


class Verification(Section):
    """The one-to-one error rates."""

    genuine_pairs: int
    impostor_pairs: int
    eer: Rate
    fnmr_at_fmr: list[OperatingPoint]
    default: VerificationDefault
    curve: Curve
    histogram: Histogram


class RankRate(Section):
    """The fraction of probes whose mate has at most this rank."""

    rank: int
    found: Rate


class Ranks(Section):
    """The CMC curve of the vector alone, of BGM alone and of the complete search."""

    vector: list[RankRate]
    bgm: list[RankRate]
    system: list[RankRate]


class ShortlistRecall(Section):
    """The fraction of probes with a mated template among the `size` nearest vectors."""

    size: int
    found: Rate


class ClosedSet(Section):
    """The identification rates of mated probes."""

    probes: int
    palms: int
    templates: int
    ranks: Ranks
    shortlist_size: int
    shortlist_recall: list[ShortlistRecall]


class IdentificationDefault(Section):
    """The error rates of `identify` at its default FPIR, `rate`."""

    rate: float
    threshold: float
    fpir: Rate
    fnir: Rate


class OpenSet(Section):
    """The identification error rates of mated and non-mated probes."""

    mated_probes: int
    stranger_probes: int
    fnir_at_fpir: list[OperatingPoint]
    default: IdentificationDefault
    curve: Curve


class FusionResult(Section):
    """The error rates of `verify` on presentations of `images` images: at its default, and at fixed FMRs."""

    name: str
    images: int
    fnmr: Rate
    fmr: Rate
    fnmr_at_fmr: list[OperatingPoint]


class Fusion(Section):
    """The rates of fused presentations, each after those of the same images one at a time."""

    rows: list[FusionResult]


class ErrorRejection(Section):
    """The FNMR at `verify`'s default once a fraction of the images, those of lowest quality, is dropped."""

    threshold: float
    genuine_pairs: int  # of two usable images
    misses: int
    rejected_fractions: list[float]
    fnmr: list[float]
    ideal_fnmr: list[float]  # if as many pairs were dropped, the misses first
    removed_at_5_percent: float | None = None  # the fraction of the misses, if there are any


class ScoredPair(Section):
    """Two images, by name, and their score."""

    probe: str
    reference: str
    score: float


class WorstPairs(Section):
    """The lowest-scoring genuine pairs and the highest-scoring impostor pairs."""

    genuine: list[ScoredPair]
    impostor: list[ScoredPair]


class Rejection(Section):
    """An image that gave no template."""

    path: str
    reason: str


class Duplicate(Section):
    """A file that was dropped as a byte-identical copy of an earlier one."""

    path: str
    copy_of: str


class SystemErrors(Section):
    """One system's error rates in an impostor matching."""

    eer: Rate
    fnmr_at_fmr: list[OperatingPoint]
    curve: Curve | None = None


class MatchingResult(Section):
    """One of the EigenPalm paper's matchings. Sessions are numbered from 1."""

    name: str
    case: MatchingCase
    gallery_session: int
    query_session: int
    hand: str
    skipped: str | None = None
    pairs: int | None = None
    genuine_pairs: int | None = None
    vector: SystemErrors | None = None
    bgm: SystemErrors | None = None
    system: SystemErrors | None = None


class EigenPalmStudy(Section):
    """The subject ids of each group, and the matchings."""

    registered: list[str]
    training: list[str]
    unseen: list[str]
    matchings: list[MatchingResult]


class RegistrationResult(Section):
    """The EER of S_n and the median CPU time of one registration algorithm at one epsilon."""

    algorithm: int
    epsilon: float
    eer: float
    milliseconds: float


class AlphaResult(Section):
    """The EER of S_e at one alpha."""

    alpha: float
    eer: float


class Tuning(Section):
    """The parameter sweeps on the tuning subjects."""

    subjects: int
    genuine_pairs: int
    impostor_pairs: int
    across_sessions: bool
    registration: list[RegistrationResult]
    alpha: list[AlphaResult]


class PairCounts(Section):
    """The number of sampled pairs of each kind."""

    within_session: int
    across_sessions: int
    impostor: int


class MeasureEers(Section):
    """The EER by measure name. A mapping is empty if there are no such genuine pairs."""

    within_session: dict[str, Rate]
    across_sessions: dict[str, Rate]


class FoldMean(Section):
    """A rate's mean and standard error over the cross-validation folds."""

    mean: float
    standard_error: float


class SvmResult(Section):
    """The hyperparameters and error rates of an SVM on S_e and `measure`."""

    measure: str
    c: float
    gamma: float
    fmr: FoldMean
    fnmr: FoldMean
    total: FoldMean
    fnmr_of_s_e: FoldMean
    pairs: int


class SvmStudy(Section):
    """One SVM for each measure other than S_e."""

    folds: int
    pairings: list[SvmResult]


class HandResult(Section):
    """The vein graph paper's tables 2 to 4 for one hand."""

    pairs: PairCounts
    eer: MeasureEers
    spearman: list[list[float | None]]  # null where a measure is constant
    svm: SvmStudy | Skipped


class VeinGraphStudy(Section):
    """The vein graph paper's experiments."""

    tuning: Tuning
    test_subjects: int
    hands: dict[str, HandResult | Skipped]


class SensorPatternSummary(Section):
    """A pattern that `palms` of the `sampled_palms` show at the same position."""

    kind: str
    palms: int
    sampled_palms: int


class Report(Section):
    """The root object of report.json."""

    eer: float
    across_sessions: bool
    warnings: list[str]
    format: int = REPORT_FORMAT
    version: str
    profile: str
    extractor: str
    seed: int
    defaults_tuned_on: str
    source: str
    layout: str
    notes: list[str]
    manifest_sha256: str
    images: int
    subjects: int
    palms: int
    sessions: int
    refused: list[Rejection]
    duplicates: list[Duplicate]
    sensor_patterns: list[SensorPatternSummary]
    failure_to_enrol: Rate
    verification: Verification
    identification: ClosedSet | Skipped
    open_set: OpenSet | Skipped
    worst_pairs: WorstPairs
    eigenpalm_study: EigenPalmStudy | None = None
    vein_study: VeinGraphStudy | Skipped | None = None
    fusion: Fusion | Skipped
    error_rejection: ErrorRejection | Skipped
