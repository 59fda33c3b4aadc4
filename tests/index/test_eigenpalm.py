"""The EigenPalm basis."""

import numpy as np
import pytest

from graphstore import extract
from graphstore.index.basis import Basis, fit_basis, load_default_basis
from graphstore.profiles import DEFAULT_PROFILE, PAPER_PROFILE
from graphstore.synthetic import generate_palm_image


@pytest.fixture(scope="module")
def gallery():
    return np.array([extract(generate_palm_image(palm)).descriptor for palm in range(60)])


def find_nearest(basis, gallery, image, wide=False):
    variants = basis.project(DEFAULT_PROFILE.descriptor.generate_variants(extract(image).descriptor, wide))
    return np.linalg.norm(variants[:, None] - basis.project(gallery), axis=2).min(0).argmin()


@pytest.mark.parametrize("training_size", [0, 2, 60])
def test_mate_is_nearest_for_any_training_size(gallery, training_size):
    basis = (
        fit_basis(DEFAULT_PROFILE.descriptor, gallery[:training_size])
        if training_size
        else load_default_basis(DEFAULT_PROFILE.descriptor)
    )
    assert basis.dimension == 256
    assert [find_nearest(basis, gallery, generate_palm_image(palm, session=2)) for palm in range(10, 20)] == [
        *range(10, 20)
    ]


def test_wide_variants_find_displaced_palm(gallery):
    images = [np.roll(generate_palm_image(palm), (14, -14), (0, 1)) for palm in range(6)]
    assert [
        find_nearest(load_default_basis(DEFAULT_PROFILE.descriptor), gallery, image, wide=True)
        for image in images
    ] == [*range(6)]


def test_paper_descriptor_has_published_parameters():
    descriptor = extract(generate_palm_image(0), profile="paper").descriptor
    assert descriptor.shape == (64 * 64,)
    assert (descriptor.mean(), descriptor.var()) == pytest.approx((0, 100), abs=1)
    assert load_default_basis(PAPER_PROFILE.descriptor).project(descriptor[None]).shape == (1, 100)


def test_basis_finds_principal_axis_and_round_trips():
    rows = np.random.default_rng(0).normal(size=(500, 6)) * [1, 1, 9, 1, 1, 1]
    basis = Basis.fit(rows, dimension=2, whitening=0)
    assert abs(basis.components[0, 2]) == pytest.approx(1, abs=0.01)
    assert np.array_equal(Basis.from_bytes(basis.to_bytes()).project(rows), basis.project(rows))
