"""Surface files in, outward triangles with fields out. Start at `surface.read_surface`."""
