"""Helpers with no knowledge of palms."""
