"""The API's enumerations. This module has no heavy imports, so the CLI can list them at startup."""

from typing import Literal

Hand = Literal["left", "right", "unknown"]

# A whole hand; a docked frame or a window, which shows a palm but no fingers; a ready crop.
ImageKind = Literal["hand", "frame", "crop"]

MirrorAxis = Literal["left-right", "top-bottom"]

ProfileName = Literal["default", "paper"]

Decision = Literal["match", "no_match", "ambiguous", "rejected"]

EnrolmentStatus = Literal["added", "skipped", "held_back", "refused"]

ConflictAction = Literal["enrol", "move", "merge", "discard", "different"]
