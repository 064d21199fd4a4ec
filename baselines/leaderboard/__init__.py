"""Rescore a folder of submissions and write a static site. Nothing here imports torch."""
