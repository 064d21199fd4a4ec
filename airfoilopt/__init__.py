"""Optimized airfoils and their optimisation trajectories."""
