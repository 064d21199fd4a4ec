"""Models that are made of small parts, each trained in turn on a table in memory."""
