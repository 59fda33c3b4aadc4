"""The EigenPalm basis: the principal components of descriptors."""

import hashlib
import io
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Floats
from ..extraction.descriptors import Descriptor
from ..model.template import Template

MIN_STD = 0.01


@dataclass(frozen=True, eq=False)
class Basis:
    """A PCA projection from descriptors of length D to vectors of length d."""

    mean: Floats  # (D,)
    components: Floats  # (d, D): the EigenPalms
    stds: Floats  # (d,): the descriptors' standard deviation along each component
    whitening: float  # 0 keeps each coefficient's variance; 1 equalises them

    @classmethod
    def fit(cls, descriptors: NDArray[Any], dimension: int, whitening: float) -> Basis:
        """Return the first `dimension` principal components of the (n, D) `descriptors`."""
        from sklearn.utils.extmath import randomized_svd  # slow to import, and searches never fit

        mean = descriptors.mean(0, dtype=np.float32)
        _, singular_values, vectors = randomized_svd(descriptors - mean, dimension, n_iter=4, random_state=0)
        stds = np.maximum(singular_values / len(descriptors) ** 0.5, MIN_STD).astype(np.float32)
        # Rounded as they are stored, so that a basis projects identically before and after saving.
        return cls(mean, vectors.astype(np.float16).astype(np.float32, order="C"), stds, whitening)

    @classmethod
    def from_bytes(cls, data: bytes) -> Basis:
        """Invert `to_bytes`."""
        with np.load(io.BytesIO(data)) as arrays:
            components = arrays["components"].astype(np.float32, order="C")
            return cls(arrays["mean"], components, arrays["spreads"], float(arrays["whitening"]))

    def to_bytes(self) -> bytes:
        """Serialise as an npz file, whose keys are a stored format."""
        buffer = io.BytesIO()
        components = self.components.astype(np.float16)
        np.savez(buffer, mean=self.mean, components=components, spreads=self.stds, whitening=self.whitening)
        return buffer.getvalue()

    @property
    def dimension(self) -> int:
        """d, the length of a projected vector."""
        return len(self.components)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the arrays, which identifies the basis in stores and index files."""
        return hashlib.sha256(
            self.mean.tobytes() + self.components.tobytes() + self.stds.tobytes()
        ).hexdigest()

    def project(self, descriptors: NDArray[Any]) -> NDArray[np.float32]:
        """Project (n, D) descriptors to (n, d) EigenPalm vectors. Whitened vectors have unit length."""
        # A matrix product would start BLAS threads, which then busy-wait beside the worker threads.
        vectors = np.vecdot((descriptors.astype(np.float32) - self.mean)[..., None, :], self.components)
        if self.whitening:
            vectors /= self.stds**self.whitening
            vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12
        return np.ascontiguousarray(vectors, np.float32)

    def generate_prior_samples(self, weight: int, mean: Floats) -> Floats:
        """Return 2d descriptors around `mean` with the scatter of `weight` of the training descriptors."""
        offsets = self.components * (self.stds[:, None] * (weight / 2) ** 0.5)
        return np.vstack([mean + offsets, mean - offsets]).astype(np.float32)


def project_variants(descriptor: Descriptor, basis: Basis, probe: Template, wide: bool = False) -> Floats:
    """Return the (k, d) vectors of every region of `probe`. `wide` adds more poses of the first."""
    variants = [descriptor.generate_variants(probe.descriptor, wide)]
    variants += [descriptor.generate_variants(other.descriptor) for other in probe.alternatives]
    return basis.project(np.concatenate(variants))


def load_default_basis(descriptor: Descriptor) -> Basis:
    """Return the shipped basis for `descriptor`, which was fitted on generated palms."""
    return _read_packaged_basis(descriptor.name)


def fit_basis(descriptor: Descriptor, samples: NDArray[Any]) -> Basis:
    """Fit a basis on the (n, D) `samples`. If they are too few, the shipped basis acts as a prior."""
    missing_count = 2 * descriptor.dimension - len(samples)
    if missing_count > 0:
        prior_samples = load_default_basis(descriptor).generate_prior_samples(missing_count, samples.mean(0))
        samples = np.vstack([samples, prior_samples])
    return Basis.fit(samples, descriptor.dimension, descriptor.whitening)


@cache
def _read_packaged_basis(name: str) -> Basis:
    return Basis.from_bytes((resources.files(__package__) / f"{name}.npz").read_bytes())
