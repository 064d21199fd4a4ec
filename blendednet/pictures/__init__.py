"""Pictures of aircraft datasets, as matplotlib figures. Only `window` needs a display."""
