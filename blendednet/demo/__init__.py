"""The embedded demo dataset: synthetic aircraft surfaces that need no network."""
