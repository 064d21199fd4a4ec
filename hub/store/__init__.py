"""The on-disk format, which docs/format.md specifies."""
