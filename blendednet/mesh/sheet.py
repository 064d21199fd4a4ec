"""The former name of `make_triangle_mesh`."""

from blendednet.mesh.triangle_mesh import make_triangle_mesh as make_sheet

__all__ = ["make_sheet"]
