"""A planform whose outline can be worked out by hand."""

PLANFORM = {"b1": 0.15, "b2": 0.1, "b3": 0.5, "c2": 0.7, "c3": 0.2, "c4": 0.08, "s1": 45, "s3": 45, "x3": 0.6}
