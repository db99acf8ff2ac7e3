"""Data as people hold it, through every entry point."""

import numpy as np
import pandas as pd
import pytest
from support import sheet

import pymanifold as pm

X = np.rint(sheet("s", 300)[0] * 1024) / 1024
Y = np.sin(2 * X[:, 0]) + X[:, 2] ** 2
CALLS = {
    "knn": lambda X: pm.knn(X, 5)[0],
    "knn queries": lambda Q: pm.knn(X, 5, Q)[0],
    "radius": lambda X: pm.radius_neighbors(X, 0.7).data,
    "weights": lambda X: pm.lle_weights(X, n_neighbors=8, dim=2).data,
    "spectrum": lambda X: pm.lle_spectrum(X, 3, eps=0.8, dim=2).values,
    "depth": lambda X: pm.boundary_depth(X, 0.8, 2),
    "dimension": pm.intrinsic_dimension,
    "geometry": lambda X: pm.local_geometry(X).bending,
    "affine": lambda X: pm.affine_fit(X, Y).coef,
    "embedding": lambda X: pm.LocallyLinearEmbedding(n_neighbors=12).fit(X).transform(X),
    "regressor": lambda X: pm.ManifoldRegressor(20).fit(X, Y).predict(X),
}


def mapped(folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "Fortran": lambda _: np.asfortranarray(X),
    "strided": lambda _: X.repeat(2, axis=1)[::-1].copy()[::-1, ::2],
    "big-endian": lambda _: X.astype(">f8"),
    "unaligned": lambda _: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    "float32": lambda _: X.astype(np.float32),
    "long double": lambda _: X.astype(np.longdouble),
    "read-only map": mapped,
    "list": lambda _: X.tolist(),
    "objects": lambda _: X.astype(object),
    "frame": lambda _: pd.DataFrame(X, columns=list("xyz")),
    "nullable frame": lambda _: pd.DataFrame(X).astype("Float64"),
    "nothing masked": lambda _: np.ma.array(X, mask=False),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_form_gives_the_same_result_and_is_left_alone(call, tmp_path):
    expected = CALLS[call](X.copy())
    for name, form in FORMS.items():
        given = form(tmp_path)
        np.testing.assert_array_equal(CALLS[call](given), expected, err_msg=name)
        np.testing.assert_array_equal(np.asarray(given, float), X)


def spoiled(value):
    return np.vstack([X[:-1], [[0, value, 0]]])


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("given", "message"),
    [
        (spoiled(np.nan), "NaN"),
        (spoiled(-np.inf), "infinity"),
        (X + 0j, "[Cc]omplex"),
        (np.empty((0, 3)), "empty|0 sample"),
        (X[:, 0], "reshape"),
        (np.ma.masked_less(X, -1), "masked"),
        (pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "site": "12"}), "column 'site'.* text"),
        (
            pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "when": pd.Timestamp(0)}),
            "column 'when'.* dates",
        ),
        (pd.DataFrame(spoiled(np.nan)).astype("Float64"), "NaN|missing"),
        (X.astype(str), "text"),
        ([[1, 2, 3], [1, 2]], "one length"),
    ],
    ids=range(11),
)
def test_bad_data_is_refused_by_name(call, given, message):
    with pytest.raises(ValueError, match=message):
        CALLS[call](given)
