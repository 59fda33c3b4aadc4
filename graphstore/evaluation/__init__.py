"""Evaluation protocols, error rates and the report."""
