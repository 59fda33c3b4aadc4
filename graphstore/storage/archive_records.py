"""The JSON lines of an archive. Field names and their order are the stored format."""

import base64
import json
import zlib
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, FiniteFloat, PlainSerializer, PlainValidator, TypeAdapter

from ..errors import InputError
from ..matching.calibration import Calibration
from ..model import codec
from ..model.label import Label, validate_label
from ..model.template import StoredTemplate
from ..model.types import Hand, ImageKind, ProfileName
from .contents import ContentItem, SearchParameters
from .property_codec import decode_property, encode_property
from .repository.comparisons import ComparisonRecord
from .user_data_items import NodeRef, UserNode, UserRelationship, UserSchemaItem

# Version 2 adds the lines of user data, and its basis is never fitted on a deleted template.
ARCHIVE_VERSION = 2
MAX_LINE_BYTES = 32_000_000  # also the limit of one field after decompression


def _compress(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 1)).decode()


def _decompress(text: str) -> bytes:
    decompressor = zlib.decompressobj()
    data = decompressor.decompress(base64.b64decode(text, validate=True), MAX_LINE_BYTES)
    if not decompressor.eof:
        raise ValueError("the compressed field is truncated or too large")
    return data


CompressedBytes = Annotated[bytes, PlainValidator(_decompress), PlainSerializer(_compress)]
Identifier = Annotated[str, Field(min_length=1, max_length=256)]
Properties = dict[str, Annotated[Any, PlainValidator(decode_property), PlainSerializer(encode_property)]]
Token = Annotated[str, Field(min_length=1)]  # a label or a relationship type
# An import runs this statement, so it must be a schema command, which Cypher does not combine with others.
SchemaStatement = Annotated[
    str, Field(pattern=r"^CREATE (?:(?:RANGE|TEXT|POINT|FULLTEXT|VECTOR) INDEX|CONSTRAINT) `")
]

MCS_ADAPTER = TypeAdapter(
    tuple[list[tuple[FiniteFloat, FiniteFloat, int, int]], list[tuple[int, int, float]]]
)


class HeaderLine(BaseModel):
    """The first line."""

    format: Literal["graphstore-archive"]
    version: Annotated[int, Field(ge=1, le=ARCHIVE_VERSION)]
    profile: ProfileName
    basis: CompressedBytes | None
    calibration: str | None

    @classmethod
    def encode(cls, parameters: SearchParameters) -> Self:
        """Return the line for `parameters`."""
        return cls.model_construct(
            format="graphstore-archive",
            version=ARCHIVE_VERSION,
            profile=parameters.profile,
            basis=parameters.basis,
            calibration=parameters.calibration,
        )

    def decode(self) -> SearchParameters:
        """Invert `encode`."""
        if self.calibration is not None:
            Calibration.from_json(self.calibration)
        return SearchParameters(
            self.profile, self.basis, self.calibration, is_basis_current=self.version >= 2
        )


class TemplateLine(BaseModel):
    """One template with its label."""

    template: Identifier
    subject: str
    hand: Hand
    session: str | None
    sample: str | None
    source: Annotated[str, Field(min_length=0)] | None  # a constraint makes pydantic reject surrogates
    quality: float
    kind: ImageKind
    extractor: Identifier
    sha256: Identifier
    descriptor: CompressedBytes
    xy: CompressedBytes
    edges: CompressedBytes
    path_xy: CompressedBytes
    path_start: CompressedBytes
    placement: CompressedBytes | None = None
    overlay_xy: CompressedBytes | None = None

    @classmethod
    def encode(cls, stored: StoredTemplate) -> Self:
        """Return the line for `stored`."""
        fields = stored.label.to_dict() | codec.encode_template(stored.template)
        return cls.model_construct(None, template=stored.id, source=stored.source, **fields)

    def decode(self) -> StoredTemplate:
        """Invert `encode`. The result has no seq yet."""
        label = Label(self.subject, self.hand, self.session, self.sample)
        validate_label(label)
        return StoredTemplate(self.template, label, self.source, codec.decode_template(dict(self)))


class ComparisonLine(BaseModel):
    """One recorded comparison."""

    comparison: tuple[Identifier, Identifier]  # the probe's and the reference's template ids
    properties: dict[str, bool | int | float | str | list[Any] | None]
    mcs: CompressedBytes  # the JSON of [vertices, edges]

    @classmethod
    def encode(cls, record: ComparisonRecord) -> Self:
        """Return the line for `record`."""
        return cls.model_construct(
            comparison=(record.probe, record.reference),
            properties=record.properties,
            mcs=json.dumps([record.vertices, record.edges]).encode(),
        )

    def decode(self) -> ComparisonRecord:
        """Invert `encode`."""
        vertices, edges = MCS_ADAPTER.validate_json(self.mcs)
        if not all(0 <= index < len(vertices) for first, second, _ in edges for index in (first, second)):
            raise ValueError("an mcs edge refers to a vertex that does not exist")
        return ComparisonRecord(*self.comparison, self.properties, vertices, edges)


class UserNodeLine(BaseModel):
    """A `UserNode`."""

    node: NodeRef
    labels: list[Token]
    properties: Properties

    @classmethod
    def encode(cls, node: UserNode) -> Self:
        """Return the line for `node`."""
        return cls.model_construct(node=node.ref, labels=node.labels, properties=node.properties)

    def decode(self) -> UserNode:
        """Invert `encode`."""
        if self.node == ():
            raise ValueError("a node key is empty")
        return UserNode(self.node, self.labels, self.properties)


class UserRelationshipLine(BaseModel):
    """A `UserRelationship`."""

    relationship: tuple[NodeRef, Token, NodeRef]
    properties: Properties
    built_in: bool

    @classmethod
    def encode(cls, item: UserRelationship) -> Self:
        """Return the line for `item`."""
        return cls.model_construct(
            relationship=(item.start, item.type, item.end),
            properties=item.properties,
            built_in=item.is_built_in,
        )

    def decode(self) -> UserRelationship:
        """Invert `encode`."""
        start, type_name, end = self.relationship
        return UserRelationship(start, end, type_name, self.properties, self.built_in)


class UserSchemaLine(BaseModel):
    """A `UserSchemaItem`."""

    schema_item: str
    statement: SchemaStatement

    @classmethod
    def encode(cls, item: UserSchemaItem) -> Self:
        """Return the line for `item`."""
        return cls.model_construct(schema_item=item.name, statement=item.statement)

    def decode(self) -> UserSchemaItem:
        """Invert `encode`."""
        return UserSchemaItem(self.schema_item, self.statement)


LINE_TYPES: dict[type, Any] = {
    SearchParameters: HeaderLine,
    StoredTemplate: TemplateLine,
    ComparisonRecord: ComparisonLine,
    UserNode: UserNodeLine,
    UserRelationship: UserRelationshipLine,
    UserSchemaItem: UserSchemaLine,
}
# A line's first field names its type.
LINE_TYPES_BY_FIELD = {next(iter(line_type.model_fields)): line_type for line_type in LINE_TYPES.values()}


def encode_line(item: SearchParameters | ContentItem) -> bytes:
    """Return the JSON line of `item`."""
    line = json.dumps(LINE_TYPES[type(item)].encode(item).model_dump(warnings=False)).encode() + b"\n"
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"A node or a relationship exceeds the limit of {MAX_LINE_BYTES:,} bytes a line.")
    return line


def decode_line(line: bytes) -> SearchParameters | ContentItem:
    """Invert `encode_line`. An invalid line raises one of many exception types."""
    fields = json.loads(line)
    [type_field] = fields.keys() & LINE_TYPES_BY_FIELD.keys()
    item: SearchParameters | ContentItem = LINE_TYPES_BY_FIELD[type_field].model_validate(fields).decode()
    return item
