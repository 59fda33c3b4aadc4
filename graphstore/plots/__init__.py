"""Figures of graphs, extractions and comparisons."""
