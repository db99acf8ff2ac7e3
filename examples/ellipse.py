"""Dirichlet eigenfunctions of an ellipse, from its points alone."""

import matplotlib.pyplot as plt
import numpy as np

import pymanifold as pm

eps = 0.06
square = np.mgrid[-1:1:301j, -1:1:301j].reshape(2, -1).T
X = square[np.hypot(square[:, 0], square[:, 1] / 0.6) <= 1]

# The layer to clip has the same depth on every surface, so the disc can supply it.
keep = pm.boundary_depth(X, eps, dim=2) > pm.LimitOperator(pm.Disc(), eps).degenerate_depth
found = pm.lle_spectrum(X, 6, eps, keep=keep)
laplacian = 8 * found.values.real  # I - W models the Laplacian times eps^2 / (2 (d + 2))
print(laplacian)

figure, axes = plt.subplots(2, 3, figsize=(9, 4), layout="constrained")
for panel, value, vector in zip(axes.flat, laplacian, found.vectors.real.T, strict=True):
    limit = abs(vector).max()
    panel.scatter(*X[keep].T, c=vector, s=1, cmap="RdBu_r", vmin=-limit, vmax=limit)
    panel.set(aspect="equal", title=f"{value:.2f}")
    panel.set_axis_off()
figure.savefig("ellipse.png")
