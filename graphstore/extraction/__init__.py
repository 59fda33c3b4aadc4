"""Extraction of a vein graph and a descriptor from an image: pure functions of arrays."""
