"""What users stored must open. `python tests/test_stored.py FILE` writes a new fixture."""

import dataclasses
import pickle
import pickletools
import sys

import joblib
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from support import DATA, sheet

import pymanifold as pm


def stored_objects():
    X, y = sheet("s", 200)
    cone = pm.RadialDomain(2, lambda r: 0.6 * r, 2.0, 1.0)
    regressor = pm.ManifoldRegressor().fit(X, np.column_stack([np.sin(y[:, 0]), X[:, 1]]))
    return {
        "embedding": (
            pm.LocallyLinearEmbedding(n_neighbors=10).fit(X[np.r_[:200, :9]]),
            X[:9] + 0.01,
        ),
        "balls": (pm.LocallyLinearEmbedding(eps=0.9, method="ltsa").fit(X), X[:9] + 0.01),
        "distances": (
            pm.LocallyLinearEmbedding(n_neighbors=10, metric="precomputed").fit(
                cdist(X[:40], X[:40])
            ),
            cdist(X[40:49], X[:40]),
        ),
        "search": (
            pm.KNeighborsTransformer(metric="cosine").fit(sparse.csr_array(X)),
            X[:9] + 0.01,
        ),
        "regressor": (regressor, X[:9] + 0.01),
        "modes": (pm.LimitOperator(cone, 0.1).spectrum(5), cone.grid(4)),
        "replicates": (pm.ManifoldRegressor().fit(X[:8].repeat(25, axis=0), y[:, 0]), X[:9]),
        "operator": (pm.lle_operator(X, 0.9, dim=2), X),
        "spectrum": (pm.lle_spectrum(X, 3, 0.9, dim=2), None),
        "comparison": (pm.compare_spectra(pm.Interval(), 100, 0.1, 3), None),
        "cap": (pm.compare_spectra(pm.SphericalCap(1.0), 12, 0.5, 2), None),
        "study": (pm.convergence_study(pm.Disc(), [20], 0.3, 3), None),
        "limit": (pm.limit_spectrum(pm.Annulus(0.5), 3), None),
        "affine": (pm.affine_fit(X, y), X[:9]),
        "geometry": (pm.local_geometry(X, 2, queries=X[:3]), None),
        "frames": (pm.frenet_frames(X, queries=X[:3]), None),
        "diagnosis": (regressor.diagnose(X[:3]), None),
    }


def answers(stored, queries):
    """Everything numeric that the object gives."""
    methods = ["predict", "gradient", "transform", "functions", "distance_to_data", "dot"]
    found = {
        name: getattr(stored, name)(queries) for name in methods if hasattr(type(stored), name)
    }
    names = (
        [f.name for f in dataclasses.fields(stored)]
        if dataclasses.is_dataclass(stored)
        else ["embedding_", "weights_", "n_neighbors_"]
    )
    found |= {name: getattr(stored, name, None) for name in names}
    found = {
        name: value.toarray() if sparse.issparse(value) else value for name, value in found.items()
    }
    return {
        name: value for name, value in found.items() if isinstance(value, np.ndarray | int | float)
    }


def assert_same(stored, queries, expected):
    found = answers(stored, queries)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("path", sorted(DATA.glob("stored-*.pkl")), ids=lambda path: path.name)
def test_files_of_every_release_open_whole(path):
    for stored, queries, expected in pickle.loads(path.read_bytes()).values():
        assert expected
        assert_same(stored, queries, expected)


def test_joblib_round_trip_also_as_a_read_only_map(tmp_path):
    objects = stored_objects()
    joblib.dump(objects, tmp_path / "objects")
    for name, (stored, queries) in joblib.load(tmp_path / "objects", mmap_mode="r").items():
        assert_same(stored, queries, answers(*objects[name]))


def test_pickles_name_no_private_module():
    words = {
        word
        for _, word, _ in pickletools.genops(pickle.dumps(stored_objects()))
        if isinstance(word, str)
    }
    assert {word for word in words if word.startswith("pymanifold")} == {"pymanifold"}


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="later pymanifold"):
        pm.ManifoldRegressor().__setstate__({"_format": 2})


if __name__ == "__main__":
    with open(sys.argv[1], "wb") as file:
        pickle.dump(
            {name: (*pair, answers(*pair)) for name, pair in stored_objects().items()}, file
        )
