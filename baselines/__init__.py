"""Tasks, scoring, models and training. Scoring needs no torch."""
