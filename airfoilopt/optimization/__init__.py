"""Optimise an airfoil as the dataset's were: least drag at a target lift, by SLSQP on adjoint gradients."""
