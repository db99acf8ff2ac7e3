"""The geometry of a manifold from its samples: its scale, frames, curvature and boundary."""
