"""The installed distribution's name and version."""

from importlib.metadata import version

DISTRIBUTION_NAME = "palm-graphstore"

__version__ = version(DISTRIBUTION_NAME)
