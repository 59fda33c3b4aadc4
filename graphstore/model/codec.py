"""The one serialisation of a template, shared by Neo4j, archives and the evaluation cache."""

import struct
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .graph import VeinGraph
from .placement import WHOLE_IMAGE, RoiPlacement
from .template import Template

SCALAR_FIELDS = ("quality", "kind", "extractor", "sha256")
# Each array's stored dtype and shape. The checksum covers them in this order.
ARRAY_FORMATS = {
    "xy": ("<f4", (-1, 2)),
    "edges": ("<i4", (-1, 2)),
    "path_xy": ("<f4", (-1, 2)),
    "path_start": ("<i4", (-1,)),
    "descriptor": ("i1", (-1,)),
}
# Bytes or None. Templates of earlier releases lack them, and the checksum does not cover them.
OPTIONAL_FIELDS = ("placement", "overlay_xy")
# The centre's x and y, the x axis's x and y, and the image's width and height.
PLACEMENT_FORMAT = struct.Struct("<4d2I")


def encode_template(template: Template) -> dict[str, Any]:
    """Return the `SCALAR_FIELDS` as plain values, and the other fields as little-endian bytes."""
    fields = {name: getattr(template, name) for name in SCALAR_FIELDS}
    fields["quality"] = float(template.quality)
    fields["placement"] = _encode_placement(template.graph.placement)
    fields["overlay_xy"] = None if template.overlay_xy is None else template.overlay_xy.tobytes()
    graph = template.graph
    return fields | encode_arrays(
        xy=graph.xy,
        edges=graph.edges,
        path_xy=graph.path_xy,
        path_start=graph.path_start,
        descriptor=template.descriptor,
    )


def encode_arrays(**arrays: ArrayLike) -> dict[str, bytes]:
    """Return each array, whose name is a key of `ARRAY_FORMATS`, in its stored format."""
    return {name: np.asarray(array, ARRAY_FORMATS[name][0]).tobytes() for name, array in arrays.items()}


def decode_template(fields: Mapping[str, Any]) -> Template:
    """Invert `encode_template`. Other keys of `fields` are ignored.

    Raises:
        InputError: The arrays do not form a valid template.
        ValueError, TypeError, KeyError: A field is missing or has the wrong size or type.
    """
    arrays = {
        name: np.frombuffer(fields[name], dtype).reshape(shape).copy()
        for name, (dtype, shape) in ARRAY_FORMATS.items()
    }
    descriptor = arrays.pop("descriptor")
    graph = VeinGraph(**arrays, placement=_decode_placement(fields))
    overlay = fields.get("overlay_xy")
    overlay_xy = None if overlay is None else np.frombuffer(overlay, np.uint8).reshape(-1, 2).copy()
    scalars = {name: fields[name] for name in SCALAR_FIELDS}
    return Template(graph, descriptor, **scalars, overlay_xy=overlay_xy)


def compute_checksum(fields: Mapping[str, Any]) -> int:
    """Return the CRC-32 of an encoded template's arrays."""
    return zlib.crc32(b"".join(fields[name] for name in ARRAY_FORMATS))


def _encode_placement(placement: RoiPlacement | None) -> bytes | None:
    if placement is None or placement.image_size is None:
        return None
    centre, x_axis = placement.centre, placement.x_axis
    return PLACEMENT_FORMAT.pack(centre.real, centre.imag, x_axis.real, x_axis.imag, *placement.image_size)


def _decode_placement(fields: Mapping[str, Any]) -> RoiPlacement | None:
    data = fields.get("placement")
    if data is None:
        return WHOLE_IMAGE if fields["kind"] == "crop" else None
    if len(data) != PLACEMENT_FORMAT.size:
        raise ValueError(f"placement must have {PLACEMENT_FORMAT.size} bytes, not {len(data)}")
    x, y, axis_x, axis_y, width, height = PLACEMENT_FORMAT.unpack(data)
    return RoiPlacement(complex(x, y), complex(axis_x, axis_y), (width, height))
