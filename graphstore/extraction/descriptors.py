"""The input of the EigenPalm projection: the paper's grey levels, or the ridge orientation field."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Floats
from ..model.graph import ROI_SIZE
from .filters import EPSILON, blur_image, compute_hessian
from .roi.region import Roi

INT8_MAX = 127


@dataclass(frozen=True)
class Descriptor(ABC):
    """A method that describes an ROI as a fixed-length vector, with its parameters."""

    name: str
    dimension: int  # d, the length after projection
    whitening: float  # the exponent with which the projection equalises its components' variances

    @property
    @abstractmethod
    def size(self) -> int:
        """D, the length before projection."""

    @abstractmethod
    def __call__(self, roi: Roi) -> NDArray[np.int8]:
        """Return the (D,) descriptor of `roi`."""

    @abstractmethod
    def generate_variants(self, descriptor: NDArray[np.int8], wide: bool = False) -> Floats:
        """Return (k, D) transformed copies of a probe's descriptor to search with, the identity first.

        `wide` covers a larger range of poses with many more variants.
        """

    @abstractmethod
    def render_component(self, component: Floats) -> Floats:
        """Return a (D,) EigenPalm as a 2-D image."""


@dataclass(frozen=True)
class GreyLevels(Descriptor):
    """As published: 64 x 64 pixels normalised to variance 100, and 100 coefficients."""

    name: str = "grey_levels"
    dimension: int = 100
    whitening: float = 0.0
    side: int = 64
    antialiasing_sigma: float = 0.8
    std: float = 10

    @property
    def size(self) -> int:
        """D, the pixel count."""
        return self.side**2

    def __call__(self, roi: Roi) -> NDArray[np.int8]:
        """Return the (D,) normalised grey levels of `roi`."""
        smoothed = blur_image(roi.pixels, self.antialiasing_sigma)
        resized = cv2.resize(smoothed, (self.side, self.side), interpolation=cv2.INTER_CUBIC)
        # The mean is 0 instead of the paper's 100, to fit int8. The projection subtracts it in any case.
        levels = self.std * (resized - resized.mean()) / (resized.std() + EPSILON)
        return np.asarray(np.clip(np.rint(levels), -INT8_MAX, INT8_MAX), np.int8).ravel()

    def generate_variants(self, descriptor: NDArray[np.int8], wide: bool = False) -> Floats:
        """Return the descriptor alone, (1, D): the paper searches no other pose."""
        return descriptor[None].astype(np.float32)

    def render_component(self, component: Floats) -> Floats:
        """Return a (D,) EigenPalm as a square image."""
        return component.reshape(self.side, self.side)


@dataclass(frozen=True)
class RidgeField(Descriptor):
    """The orientation of broad ridges on a coarse grid, as the cosine and sine of twice its angle.

    It is invariant to illumination. A window attenuates it toward the border, which pose displaces most.
    """

    name: str = "ridge_field"
    dimension: int = 256
    whitening: float = 0.5
    grid_size: int = 20
    # In pixels of the half-resolution ROI.
    ridge_sigma: float = 3.0
    pooling_sigma: float = 2.2
    strength_offset: float = 0.5  # in mean strengths; attenuates the orientation of weak ridges
    window_exponent: float = 0.8
    # The poses of the variants, in degrees and ROI units.
    variant_rotation: float = 9
    variant_shift: float = 9
    variant_direction_count: int = 8
    # The wide variants: those near a quarter turn have a grid of shifts, and the oblique ones a ring.
    wide_rotation: float = 13
    wide_shifts: tuple[float, ...] = (-18, -9, 0, 9, 18)
    wide_scales: tuple[float, ...] = (1, 0.8, 1.25)
    oblique_rotations: tuple[float, ...] = (25, 38, 52, 65)
    turned_direction_count: int = 5
    turned_scales: tuple[float, ...] = (0.7, 1.43)  # of a whole hand's ROI to a tight crop, and conversely

    @property
    def size(self) -> int:
        """D, two values per grid cell."""
        return 2 * self.grid_size**2

    def __call__(self, roi: Roi) -> NDArray[np.int8]:
        """Return the (D,) orientation field of `roi`: the cosine grid, then the sine grid."""
        skin = roi.skin[::2, ::2]
        hessian = compute_hessian(np.asarray(cv2.pyrDown(roi.flattened)), self.ridge_sigma)
        strength = np.sqrt(hessian.cos**2 + hessian.sin**2)
        weights = skin / (strength + self.strength_offset * strength[skin].mean() + EPSILON)
        field = [
            cv2.resize(blur_image(channel * weights, self.pooling_sigma), (self.grid_size, self.grid_size))
            for channel in (hessian.cos, hessian.sin)
        ]
        return np.asarray(np.rint(INT8_MAX * self._window * field), np.int8).ravel()

    def generate_variants(self, descriptor: NDArray[np.int8], wide: bool = False) -> Floats:
        """Return (k, D) rotated, scaled and shifted copies of `descriptor`, the identity first."""
        source_x, source_y, phase_factors = _build_variant_maps(self, wide)
        grid_shape = self.grid_size, self.grid_size
        field = np.dstack(list(descriptor.reshape(2, *grid_shape) / self._window))
        remapped = cv2.remap(field, source_x, source_y, cv2.INTER_LINEAR)
        variants = remapped.view(np.complex64).reshape(-1, *grid_shape) * phase_factors
        channels = np.stack([variants.real, variants.imag], axis=1)
        return np.asarray(channels * self._window).reshape(-1, self.size)

    def render_component(self, component: Floats) -> Floats:
        """Return a (D,) EigenPalm as its cosine and sine grids, side by side."""
        return np.hstack(list(component.reshape(2, self.grid_size, self.grid_size)))

    @cached_property
    def _window(self) -> Floats:
        profile = np.sin(np.pi * (np.arange(self.grid_size) + 0.5) / self.grid_size) ** self.window_exponent
        return np.outer(profile, profile).astype(np.float32)


def _list_poses(field: RidgeField, wide: bool) -> list[tuple[float, float, complex]]:
    """Return each variant's rotation in degrees, its scale and its shift as x + iy, the identity first."""

    def list_ring_shifts(count: int) -> list[complex]:
        return [field.variant_shift * np.exp(2j * np.pi * index / count) for index in range(count)]

    poses: list[tuple[float, float, complex]] = [(0, 1, 0j)]
    if not wide:
        poses += [(-field.variant_rotation, 1, 0j), (field.variant_rotation, 1, 0j)]
        return poses + [(0, 1, shift) for shift in list_ring_shifts(field.variant_direction_count)]
    grid_shifts = [x + 1j * y for x in field.wide_shifts for y in field.wide_shifts]
    tilts = -field.wide_rotation, field.wide_rotation
    poses += itertools.product((0, *tilts), field.wide_scales, grid_shifts)
    # Localisation aligns a turned image with its own sides, so quarter turns are far more likely than others.
    for turn in 90, 180, 270:
        poses += itertools.product([turn], field.wide_scales, grid_shifts)
        poses += itertools.product([turn + tilt for tilt in tilts], [1], grid_shifts)
    ring_shifts = [0j, *list_ring_shifts(field.turned_direction_count)]
    poses += itertools.product((0, 90, 180, 270), field.turned_scales, ring_shifts)
    turns = np.add.outer((0, 90, 180, 270), field.oblique_rotations).ravel().tolist()
    poses += itertools.product(turns, [1], ring_shifts)
    return poses


@cache
def _build_variant_maps(field: RidgeField, wide: bool) -> tuple[Floats, Floats, NDArray[np.complex64]]:
    """Return the stacked x and y maps of `cv2.remap`, and the factor that rotates each variant's values."""
    grid_size = field.grid_size
    degrees, scales, shifts = np.array(_list_poses(field, wide)).T[:, :, None, None]
    rotations = np.exp(1j * np.radians(degrees.real))
    centre = (1 + 1j) * (grid_size - 1) / 2
    cells = np.arange(grid_size) + 1j * np.arange(grid_size)[:, None]
    offsets = cells - centre - shifts * grid_size / ROI_SIZE
    sources = (offsets / (rotations * scales) + centre).reshape(-1, grid_size)
    phase_factors = (rotations**2).astype(np.complex64)
    return sources.real.astype(np.float32), sources.imag.astype(np.float32), phase_factors
