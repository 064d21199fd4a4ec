"""Models that give an optimized airfoil and its angle of attack, from an initial one and a problem."""
