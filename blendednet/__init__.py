"""Aircraft surfaces."""
