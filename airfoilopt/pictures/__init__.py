"""Pictures of airfoils, as matplotlib figures."""
