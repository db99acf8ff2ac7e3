"""Geometry, of cut balls in closed form and of manifolds from their samples."""
