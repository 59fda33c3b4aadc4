"""Uniform random samples of genuine and impostor pairs, in memory linear in the number of images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Ints, Mask
from .samples import Samples


@dataclass(frozen=True, eq=False)
class PairSampler:
    """Draws at most `max_count` distinct pairs of the images in `image_mask`.

    Each method returns (n, 2) indices into `samples`, with the later image first.
    """

    samples: Samples
    rng: np.random.Generator

    def draw_genuine_pairs(self, image_mask: Mask, max_count: int, *, across_sessions: bool) -> Ints:
        """Draw pairs of one palm, either from different sessions or from the same session."""
        palms, sessions = self.samples.palm_index, self.samples.session_index

        def is_genuine(probe: int, references: Ints) -> Mask:
            is_other_session = sessions[probe] != sessions[references]
            return np.asarray((palms[probe] == palms[references]) & (is_other_session == across_sessions))

        return self._draw_pairs(image_mask, max_count, is_genuine)

    def draw_impostor_pairs(self, image_mask: Mask, max_count: int, groups: Ints | None = None) -> Ints:
        """Draw pairs of different subjects. With `groups`, one value per image, a pair shares its group."""
        subjects = self.samples.subject_index

        def is_impostor(probe: int, references: Ints) -> Mask:
            is_eligible = subjects[probe] != subjects[references]
            if groups is not None:
                is_eligible &= groups[probe] == groups[references]
            return np.asarray(is_eligible)

        return self._draw_pairs(image_mask, max_count, is_impostor)

    def _draw_pairs(self, image_mask: Mask, max_count: int, is_eligible: Callable[[int, Ints], Mask]) -> Ints:
        images = np.flatnonzero(image_mask)

        def find_references(position: int) -> Ints:
            earlier_images = images[:position]
            return earlier_images[is_eligible(images[position], earlier_images)]

        # The eligible pairs are numbered consecutively: those of `images[i]` start at `offsets[i]`.
        reference_counts = [len(find_references(position)) for position in range(len(images))]
        offsets = np.cumsum([0, *reference_counts])
        eligible_count = offsets[-1]
        pair_numbers = np.sort(self.rng.choice(eligible_count, min(max_count, eligible_count), replace=False))
        positions = np.searchsorted(offsets, pair_numbers, "right") - 1
        pairs = [
            (images[position], find_references(position)[pair_number - offsets[position]])
            for position, pair_number in zip(positions, pair_numbers, strict=True)
        ]
        return np.array(pairs, np.int64).reshape(-1, 2)
