"""The outline of a left hand, palm toward the camera, in the coordinates of `anatomy`."""

import numpy as np

from .anatomy import Points

# From the thumb to the little finger. Angles are in degrees, clockwise from up.
FINGER_BASES = np.array([-52 + 52j, -60 - 58j, -21 - 70j, 21 - 70j, 59 - 54j])
FINGER_ANGLES = np.array([-52, -17, -4, 9, 26])
FINGER_LENGTHS = np.array([135, 140, 152, 140, 112])
FINGER_RADII = np.array([24, 17.5, 18, 17.5, 16])

# Clockwise from the base of the index finger, including the forearm.
PALM_X = np.array([-79, -42, 0, 42, 76, 85, 84, 70, 52, 54, -58, -52, -80, -100, -84])
PALM_Y = np.array([-62, -75, -78, -74, -52, 0, 50, 92, 118, 420, 420, 118, 90, 40, 2])


def generate_hand_outline(shape_rng: np.random.Generator, pose_rng: np.random.Generator) -> list[Points]:
    """Return six overlapping polygons: the palm with its wrist, and five fingers.

    `shape_rng` determines the fingers' sizes, and `pose_rng` their angles.
    """
    lengths = FINGER_LENGTHS * shape_rng.uniform(0.92, 1.06) * shape_rng.uniform(0.97, 1.03, 5)
    radii = FINGER_RADII * shape_rng.uniform(0.93, 1.02)
    angles = FINGER_ANGLES * pose_rng.uniform(0.85, 1.15) + pose_rng.uniform(-1.5, 1.5, 5)
    tip = np.exp(1j * np.linspace(-np.pi / 2, np.pi / 2, 12))
    polygons = [PALM_X + 1j * PALM_Y]
    for base, angle, length, radius in zip(FINGER_BASES, angles, lengths, radii, strict=True):
        finger = np.concatenate(([-1j * radius], length - radius + 0.75 * radius * tip, [1j * radius]))
        polygons.append(base + finger * np.exp(1j * np.radians(angle - 90)))
    return polygons
