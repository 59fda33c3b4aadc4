"""The HTTP API."""

import lazy_loader

# The names in __init__.pyi load on first use, so that the CLI can read the settings without FastAPI.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
