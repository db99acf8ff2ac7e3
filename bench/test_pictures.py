"""How well a picture in 2-D keeps classes and neighbours."""

import warnings

import numpy as np
import pytest
import umap
from inputs import labelled
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import KNeighborsClassifier

import pymanifold as pm

TABLE = "pictures"
K = 10


@pytest.mark.parametrize("name", ["digits", "COIL-20", "MNIST", "Fashion-MNIST"])
def test_quality(record, name):
    X, labels = labelled(name)
    rows, n = np.arange(0, len(X), max(1, len(X) // 2000)), len(X)
    distances = euclidean_distances(X[rows], X)

    def quality(model):
        with warnings.catch_warnings(action="ignore"):
            picture = model.fit_transform(X)
        accuracy = (KNeighborsClassifier(K).fit(picture, labels).predict(None) == labels).mean()
        near = np.take_along_axis(distances, pm.knn(picture, K)[1][rows], 1)
        ranks = np.array([(distances < column[:, None]).sum(axis=1) for column in near.T])
        trust = 1 - 2 * np.maximum(ranks - K, 0).mean() / (2 * n - 3 * K - 1)
        return f"{accuracy:.3f}, {trust:.3f}"

    plain, refined = (quality(pm.LocallyLinearEmbedding(refine=flag)) for flag in (False, True))
    record(
        f"{name}, {n:,} rows",
        measured=f"default {plain}; refined {refined}",
        against=f"umap-learn {quality(umap.UMAP(compatibility_layout=False))}",
    )
