"""Regression problems with known answers on and off their manifolds."""

from typing import NamedTuple

import numpy as np
from numpy import cos, pi, sin


def parabola(s):
    x = 2 * s - 1
    return [x, x * x / 20], sin(3 * x) + 2.2 * x * x


def helix(s):
    return [cos(4 * pi * s), sin(4 * pi * s), 0.6 * pi * s], sin(6 * pi * s) + 0.8 * pi * s


def swiss_roll(s, t):
    turn = (1.5 + 3 * s) * pi
    return [turn * cos(turn) / 7, 3 * t, turn * sin(turn) / 7], sin(turn) * cos(3 * t) + turn / 5


def torus(s, t):
    around, through = 2 * pi * s, 2 * pi * t
    width = 1 + 0.4 * cos(through)
    return [width * cos(around), width * sin(around), 0.4 * sin(through)], sin(2 * around) + cos(
        around
    ) * sin(through)


def sphere50(s, t):
    z, ring = 2 * t - 1, 2 * np.sqrt(t - t * t)
    x, y = ring * cos(2 * pi * s), ring * sin(2 * pi * s)
    return [x, y, z], sin(3 * x) * cos(2 * y) + z * z


SHAPES = {shape.__name__: shape for shape in (parabola, helix, swiss_roll, torus, sphere50)}


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    on: np.ndarray
    normals: np.ndarray
    truth: np.ndarray
    frames: np.ndarray
    slopes: np.ndarray  # the true gradient, in those frames

    def error(self, predicted):
        return np.sqrt(np.mean((predicted - self.truth) ** 2)) / self.truth.std()

    def errors(self, model):
        """On the manifold, 0.1 off it, and of the gradient."""
        slopes = np.einsum("qdm,qd->qm", self.frames, model.gradient(self.on))
        gradient = np.linalg.norm(slopes - self.slopes) / np.linalg.norm(self.slopes)
        return (
            self.error(model.predict(self.on)),
            self.error(model.predict(self.on + 0.1 * self.normals)),
            gradient,
        )


def problem(name, noise="clean", seed=1, n=2000, queries=500):
    shape, rng = SHAPES[name], np.random.default_rng(seed)
    dim, wide = shape.__code__.co_argcount, name == "sphere50"
    margin = 0.0 if name in ("torus", "sphere50") else 0.02
    training, asked = rng.random((n, dim)), margin + (1 - 2 * margin) * rng.random((queries, dim))
    lift = np.eye(len(shape(*asked.T)[0]))
    if wide:
        frame, triangle = np.linalg.qr(rng.standard_normal((50, 3)))
        lift = (frame * np.sign(triangle.diagonal())).T

    def place(latent):
        coordinates, values = shape(*latent.T)
        return np.column_stack(coordinates) @ lift, values

    (X, y), (on, truth) = place(training), place(asked)
    moved, changed = (
        np.stack(a, -1).imag * 1e20
        for a in zip(*(place(asked + 1e-20j * e) for e in np.eye(dim)), strict=True)
    )
    frames, stretch = np.linalg.qr(moved)
    normals = rng.standard_normal(on.shape)
    normals -= (frames @ (frames.mT @ normals[..., None]))[..., 0]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    y = y + 0.1 * y.std() * rng.standard_normal(n) * (noise in ("target", "both"))
    X = X + (0.01 if wide else 0.02) * rng.standard_normal(X.shape) * (noise in ("input", "both"))
    return Problem(
        X, y, on, normals, truth, frames, np.linalg.solve(stretch.mT, changed[..., None])[..., 0]
    )
