"""The fusion of frames' scores."""

import numpy as np
import pytest
from scipy.stats import norm

from graphstore.matching.burst import fuse_frame_scores


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9, 0.99, 1])
def test_fused_score_keeps_its_rate_at_any_correlation(correlation):
    rng = np.random.default_rng(0)
    shared, own = rng.normal(size=100_000), rng.normal(size=(5, 100_000))
    scores = -10 * np.log10(norm.sf(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own))
    assert np.mean(fuse_frame_scores(scores) >= 20) <= 0.011


def test_fusion_does_not_overflow():
    assert fuse_frame_scores(np.array([[9000.0], [0], [9000]])) == pytest.approx(8996.48, abs=0.01)
