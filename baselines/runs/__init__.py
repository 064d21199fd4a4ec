"""Plan a run of any model, and carry it out."""
