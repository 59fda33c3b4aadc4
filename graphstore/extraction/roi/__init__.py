"""Localisation of the region of interest (ROI)."""
