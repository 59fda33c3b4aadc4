"""The plausible readings of a view: as a hand, as a close-up, or as a palm behind a window."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from ..._utils.arrays import Floats
from ...errors import RejectedImage
from ...model.types import ImageKind
from ..rejection import Rejection
from .close_up import place_close_up
from .edge_field import compute_channels
from .hand import HandMatch, find_hand
from .outline import place_from_pose
from .parameters import RoiParameters
from .pose_search import refine_pose, search_poses
from .region import Placement
from .scene import Subject, classify_subject
from .view import View
from .window import place_windows


def list_placements(view: View, kind: ImageKind | None, parameters: RoiParameters) -> list[Placement]:
    """Return the plausible ROIs of `view`, the most plausible first.

    The cheap evidence comes first: a silhouette with finger valleys, or a close-up without step edges.
    Only an image with neither is searched with the hand model, and then for a window.

    Raises:
        RejectedImage: There is none.
    """
    if kind in ("crop", "frame"):
        return [place_close_up(view, kind, parameters.close_up, parameters.segmentation)]
    hand = find_hand(view.preview, parameters.hand, parameters.segmentation)
    if hand is not None and hand.is_clear:
        return [hand.placement]
    close_up, subject, error = None, Subject.SCENE, Rejection.HAND_NOT_FOUND.create_error()
    try:
        close_up = place_close_up(view, None, parameters.close_up, parameters.segmentation)
        subject = classify_subject(view, close_up, parameters)
    except RejectedImage as close_up_error:
        error = close_up_error
    close_ups = [] if close_up is None or subject is Subject.SCENE or kind == "hand" else [close_up]

    if (
        hand is None
        and subject is Subject.SKIN
        and close_ups
        and not _has_room_for_fingers(close_ups[0], parameters)
    ):
        # A window in an evenly lit wall has few edges. It is used if the crop is not a palm.
        return close_ups + (_list_windows(view, parameters)[:1] if close_ups[0].kind == "crop" else [])
    if (
        hand is not None
        and hand.has_only_roots
        and close_ups
        and (subject is Subject.SKIN or _is_docked(hand.placement, close_ups[0], parameters))
    ):
        # Finger roots alone move between the captures of a dock, whereas the frame does not.
        return [*close_ups, replace(hand.placement, is_fallback=not hand.has_good_fit)]
    if hand is not None and _is_confirmed(view, hand, subject, parameters):
        return (
            [hand.placement] if hand.is_whole else [hand.placement, *_select_beside_hand(close_ups, subject)]
        )
    if placements := _search_view(view, hand, close_ups, subject, kind, parameters):
        return placements
    raise Rejection.NO_FINGERS.create_error() if kind == "hand" else error


def _select_beside_hand(close_ups: list[Placement], subject: Subject) -> list[Placement]:
    """Return the close-ups that remain plausible once a hand is certain. A whole scene is not."""
    return [close_up for close_up in close_ups if subject is Subject.SKIN or close_up.kind == "frame"]


def _is_confirmed(view: View, hand: HandMatch, subject: Subject, parameters: RoiParameters) -> bool:
    """Return whether a silhouette's ROI fits well on a plain background, or the hand model fits at it."""
    if hand.has_good_fit and subject is Subject.SKIN:
        return True
    axis = complex(*hand.placement.y_axis) / 1j / parameters.hand.roi_side
    origin = complex(*hand.placement.centre) - 1j * axis * parameters.hand.roi_depth
    pose = refine_pose(
        compute_channels(view, parameters.pose_search.edges), origin, axis, parameters.pose_search
    )
    error = np.hypot(abs(pose.origin - origin), abs(pose.axis - axis)) / abs(axis)
    return bool(pose.score > parameters.scene.certain_score and error < parameters.outline.max_valley_error)


def _has_room_for_fingers(close_up: Placement, parameters: RoiParameters) -> bool:
    """Return whether the skin is so small a part of the image that it may be a whole hand."""
    return bool(close_up.kind == "frame" and close_up.skin.mean() < parameters.scene.max_hand_fraction)


def _search_view(
    view: View,
    hand: HandMatch | None,
    close_ups: list[Placement],
    subject: Subject,
    kind: ImageKind | None,
    parameters: RoiParameters,
) -> list[Placement]:
    """Return the ROIs of the hand model and of windows, ranked with an unconfirmed `hand` and `close_ups`."""
    edge_view = view
    if close_ups and _may_be_docked(close_ups[0], parameters):
        # The lines of an overlay on a palm that fills the image would fit the outline of a smaller hand.
        levels = np.rint(255 * view.preview.clip(0, 1)).astype(np.uint8)
        edge_view = replace(
            view, preview=cv2.medianBlur(levels, parameters.scene.line_median_size) / np.float32(255)
        )
    channels = compute_channels(edge_view, parameters.pose_search.edges)
    certain_hands, possible_hands = _place_hands(channels, parameters)
    silhouettes = [] if hand is None else [hand.placement]
    windows = [] if certain_hands or kind == "hand" else _list_windows(view, parameters)
    if certain_hands:
        frames = [] if hand is not None and hand.is_whole else _select_beside_hand(close_ups, subject)
        placements = certain_hands + _mark_as_fallbacks(silhouettes + frames + possible_hands)
    elif hand is not None and hand.has_good_fit:
        placements = silhouettes + possible_hands + _select_beside_hand(close_ups, subject)
    elif subject is Subject.SKIN:
        placements = possible_hands[:1] + silhouettes + close_ups + windows
    else:
        if hand is not None and not hand.is_distinct and subject is Subject.SCENE:
            silhouettes = []
        placements = windows[:1] + possible_hands[:1] + windows[1:] + silhouettes
        # Where there is a window, the whole image is a scene.
        placements += possible_hands[1:] + ([] if windows else close_ups)
    if placements and close_ups and _is_docked(placements[0], close_ups[0], parameters):
        placements = close_ups + placements
    return _select_distinct(placements, parameters)


def _may_be_docked(close_up: Placement, parameters: RoiParameters) -> bool:
    return close_up.kind == "frame" and not _has_room_for_fingers(close_up, parameters)


def _is_docked(hand: Placement, close_up: Placement, parameters: RoiParameters) -> bool:
    """Return whether `close_up` is a frame that comes before `hand`: it is doubtful, or fills the frame."""
    if not _may_be_docked(close_up, parameters):
        return False
    if hand.kind == "hand" and hand.is_tentative:
        return True
    upright = replace(hand, y_axis=np.array([0, np.hypot(*hand.y_axis)]))
    return close_up.compute_distance(upright) < parameters.scene.max_dock_distance


def _place_hands(channels: Floats, parameters: RoiParameters) -> tuple[list[Placement], list[Placement]]:
    """Return the ROIs of the model's plausible poses: those with a certain score, and the rest."""
    scene = parameters.scene
    poses = search_poses(channels, parameters.pose_search)[: parameters.max_region_count]
    poses = [pose for pose in poses if pose.score > max(scene.min_score, poses[0].score - scene.score_margin)]
    placements = [place_from_pose(channels, pose, parameters) for pose in poses]
    certain_count = sum(pose.score > scene.certain_score for pose in poses)
    return placements[:certain_count], [
        replace(hand, is_tentative=True) for hand in placements[certain_count:]
    ]


def _list_windows(view: View, parameters: RoiParameters) -> list[Placement]:
    return _select_distinct(place_windows(view.preview, parameters), parameters)[
        : parameters.window.max_count
    ]


def _mark_as_fallbacks(placements: Iterable[Placement]) -> list[Placement]:
    return [replace(placement, is_fallback=True) for placement in placements]


def _select_distinct(placements: Iterable[Placement], parameters: RoiParameters) -> list[Placement]:
    """Return `placements` without those that are close to an earlier one."""
    distinct: list[Placement] = []
    for placement in placements:
        if all(
            other.compute_distance(placement) > parameters.scene.same_region_distance for other in distinct
        ):
            distinct.append(placement)
    return distinct
