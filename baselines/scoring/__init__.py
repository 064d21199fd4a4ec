"""Score a submission against a built dataset. Nothing here imports torch."""
