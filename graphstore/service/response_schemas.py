"""Response bodies. The field names are the HTTP API's keys."""

from typing import Any, Literal, Self, TypedDict

from pydantic import BaseModel, Field

from graphstore import (
    ROI_SIZE,
    AdviceCode,
    ConflictAction,
    Decision,
    EnrolmentStatus,
    Hand,
    ImageKind,
    ProfileName,
    Scope,
    VeinGraph,
)


class Palm(BaseModel):
    """One hand of one subject."""

    subject: str
    hand: Hand


class ScoredCandidate(Palm):
    """A palm, with its best template."""

    template: str
    score: float = Field(description="-10 log10 of the false-match rate. Higher is better.")
    measures: dict[str, float]


class AssessmentResponse(BaseModel):
    """The usability of one image. It depends on the image alone."""

    usable: bool
    quality: float = Field(description="0 to 1, and 0 for an unusable image.")
    kind: ImageKind | None
    outline: list[tuple[float, float]] | None = Field(description="The ROI's corners, in pixels.")
    image_size: tuple[int, int] | None = Field(description="The width and the height, in pixels.")
    codes: list[AdviceCode] = Field(description="What to improve. Empty for a good capture.")
    code: str | None = Field(description="Why the image is unusable.")
    reason: str | None


class BaseDecisionResponse(BaseModel):
    """The first keys of the response to every search."""

    decision: Decision
    match: Palm | None = Field(description="Null unless the decision is `match`.")
    reason: str | None = Field(description="Without `admin`, null unless the image was rejected.")


class DecisionResponse(BaseDecisionResponse):
    """The response to a search with a key that lacks `admin`."""

    code: str | None = Field(description="The stable form of `reason`.")
    assessments: list[AssessmentResponse] = Field(description="One per image.")


class ScoredDecisionResponse(BaseDecisionResponse):
    """The response to a search with a key that has `admin`."""

    threshold: float | None
    extrapolated: bool = Field(description="Whether the rate is lower than the calibration could measure.")
    candidates: list[ScoredCandidate] = Field(description="One per palm, in descending order of score.")
    picture: str | None = Field(description="A PNG as a `data:` URL, if requested.")
    code: str | None = Field(description="The stable form of `reason`.")
    assessments: list[AssessmentResponse] = Field(description="One per image.")


class EnrolOutcome(BaseModel):
    """The template of one image."""

    status: EnrolmentStatus = Field(description="`added`, or `skipped` if the image was already enrolled.")
    subject: str
    hand: Hand
    template: str
    assessment: AssessmentResponse


class EnrolResponse(EnrolOutcome):
    """The outcome of the first image, and a list of those of all images."""

    outcomes: list[EnrolOutcome]


class DeleteResponse(BaseModel):
    """The result of a delete."""

    deleted: int = Field(description="The number of templates. 0 if only their erasure was still pending.")
    erasure_starts_within: int = Field(description="In seconds. `/info` reports when it has finished.")


class Page[Row](BaseModel):
    """One page of rows."""

    rows: list[Row]
    next_offset: int | None = Field(description="The `offset` of the next page, or null on the last page.")


class TemplateRow(TypedDict):
    """An enrolled template, without its graph."""

    subject: str
    hand: Hand
    template: str
    session: str | None
    sample: str | None
    quality: float
    vertices: int
    edges: int
    source: str | None


class GraphResponse(BaseModel):
    """A vein graph in ROI units. The origin is top left; x runs right and y down."""

    size: int = Field(description="The side of the ROI.")
    vertices: list[tuple[float, float]]
    edges: list[tuple[int, int]] = Field(description="Pairs of indices into `vertices`.")
    paths: list[list[tuple[float, float]]] = Field(description="Each edge's polyline.")

    @classmethod
    def from_vein_graph(cls, graph: VeinGraph) -> Self:
        """Return the JSON form of `graph`."""
        paths = [graph.path(edge).tolist() for edge in range(len(graph.edges))]
        return cls(size=ROI_SIZE, vertices=graph.xy.tolist(), edges=graph.edges.tolist(), paths=paths)


class TemplateResponse(TemplateRow):
    """An enrolled template, with its graph."""

    graph: GraphResponse


class CursorPage[Item](BaseModel):
    """One page of items."""

    items: list[Item]
    next_cursor: str | None = Field(description="The `cursor` of the next page, or null on the last page.")


class SubjectPalm(BaseModel):
    """One hand of a subject, with its templates."""

    hand: Hand
    templates: list[TemplateRow]


class SubjectResponse(BaseModel):
    """A subject."""

    id: str
    attributes: dict[str, Any]
    palms: list[SubjectPalm]


class ConflictRow(BaseModel):
    """A capture or a template whose label disagrees with another template. The times are ISO 8601."""

    id: str
    origin: Literal["enrolment", "dedupe"]
    code: str
    subject: str
    hand: Hand
    template: str | None = Field(description="Null for a held-back capture.")
    source: str | None
    other_subject: str
    other_hand: Hand
    other_template: str | None
    score: float | None = Field(description="Null if the images are identical.")
    created: str
    expires: str
    actions: list[ConflictAction] = Field(description="Those that can resolve it.")


class ConflictResponse(ConflictRow):
    """A conflict with its graphs. One that no longer exists is null."""

    graph: GraphResponse | None
    other_graph: GraphResponse | None


class ResolutionResponse(BaseModel):
    """Where a conflict's capture or template is now. All null after `discard`."""

    id: str
    action: ConflictAction
    subject: str | None
    hand: Hand | None
    template: str | None


class SensorPatternResponse(BaseModel):
    """A mark or an overlay that different people's images show at the same position."""

    kind: Literal["mark", "overlay"]
    palms: int = Field(description="The number of sampled palms that show it.")
    sample_size: int
    message: str


class CallerResponse(BaseModel):
    """What a key may do."""

    name: str
    scopes: list[Scope]
    where: dict[str, str] | None


class KeyResponse(CallerResponse):
    """A named key. The times are ISO 8601."""

    created: str
    revoked: str | None


class CreatedKeyResponse(KeyResponse):
    """A new key."""

    secret: str = Field(description="The bearer token. It cannot be retrieved later.")


class InfoResponse(TypedDict):
    """A store's counts and settings."""

    folder: str
    database: str
    profile: ProfileName
    extractor: str
    subjects: int
    palms: int
    templates: int
    comparisons: int
    index: str
    basis: str
    calibration: str
    schema: int
    pending_erasure: bool
    disk_bytes: int
    sensor_patterns: int


class QueryDescription(BaseModel):
    """A named query."""

    name: str
    description: str
    parameters: dict[str, int | float] = Field(description="The default value of each parameter.")


class ErrorResponse(BaseModel, extra="allow"):
    """The body of every error. Further keys depend on `code`."""

    detail: str = Field(description="The cause and the fix.")
    code: str = Field(description="A stable identifier of the cause.")
    fields: list[str] = Field(description="The request's fields that cause or resolve it.")
