"""The published releases, BlendedNet++ and BlendedNet."""
