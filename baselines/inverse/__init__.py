"""Coefficients from a planform, and planforms from a target lift-to-drag ratio."""
