"""A map of the shapes of several datasets, as in figure 10 of the BlendedNet++ paper."""
