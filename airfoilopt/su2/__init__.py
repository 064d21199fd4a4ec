"""RANS solutions of an airfoil, and their gradients, by the SU2 solver."""
