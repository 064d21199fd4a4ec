"""What `blendednet show` draws: either kind of dataset, and a submission's predictions."""
