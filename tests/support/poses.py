"""Generated palms at poses that only the wide search reaches."""

import cv2

from graphstore import generate_palm_image


def generate_posed_image(palm, session=2, degrees=0, scale=1.0):
    """Return a capture that is rotated and enlarged within its canvas."""
    image = generate_palm_image(palm, session)
    height, width = image.shape
    transform = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, scale)
    return cv2.warpAffine(image, transform, (width, height), borderMode=cv2.BORDER_REFLECT)
