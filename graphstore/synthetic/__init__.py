"""Generated palms, for tests, the demo and scale. They say nothing about accuracy on real hands."""

from .capture import generate_palm_image
from .collection import write_collection

__all__ = ["generate_palm_image", "write_collection"]
