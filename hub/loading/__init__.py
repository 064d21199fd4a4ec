"""Built datasets as `datasets` objects."""
