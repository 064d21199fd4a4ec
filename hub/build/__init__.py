"""Turn a builder's source into a store: resumably, in parallel, and never harming an earlier build."""

from hub.build.engine import build

__all__ = ["build"]
