"""Tests that hold today's code to what release 0.1.0 stored, printed and accepted."""
