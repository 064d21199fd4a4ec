"""The demo's cases: a Latin hypercube of the design space of BlendedNet++."""

from blendednet.sampling import sample_cases

__all__ = ["sample_cases"]
