"""Fetch, build, store, split, verify and load any dataset."""
