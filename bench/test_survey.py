"""Every other job, on small and large inputs of many shapes."""

import subprocess
import sys

import numpy as np
import peers
import pytest
from inputs import bent_box, close, clustered, generator, mnist, roll, same_subspace, sphere
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.neighbors import KNeighborsTransformer, radius_neighbors_graph

import pymanifold as pm

TABLE = "survey"


def uniform(n, features):
    return generator().random((n, features))


SEARCHES = {
    "300 x 2, k = 5": lambda: (uniform(300, 2), 5),
    "300 x 50, k = 5": lambda: (uniform(300, 50), 5),
    "3,000 x 3, k = 15": lambda: (uniform(3000, 3), 15),
    "1,000,000 x 3, k = 5": lambda: (uniform(1_000_000, 3), 5),
    "50,000 x 1, k = 200": lambda: (uniform(50_000, 1), 200),
    "100,000 x 5, k = 20": lambda: (uniform(100_000, 5), 20),
    "30,000 x 10, k = 10": lambda: (uniform(30_000, 10), 10),
    "20,000 x 50, k = 100": lambda: (uniform(20_000, 50), 100),
    "8,000 x 300, k = 10": lambda: (uniform(8000, 300), 10),
    "MNIST, k = 30": lambda: (mnist(), 30),
    "6-sphere in 20,000 x 50": lambda: (sphere(20_000, 6, 50, 0.002), 15),
    "surface in 20,000 x 300": lambda: (sphere(20_000, 2, 300, 0.001), 15),
    "clusters, 200,000 x 3": lambda: (clustered(200_000, 3), 10),
    "clusters, 20,000 x 50": lambda: (clustered(20_000, 50), 10),
    "grid, 270,000 x 3": lambda: (pm.Ball(3).grid(81), 10),
    "each row 20 times, 200,000 x 3": lambda: (uniform(10_000, 3).repeat(20, axis=0), 30),
    "float32, 200,000 x 3": lambda: (roll(200_000).astype(np.float32), 10),
    "float32, 8,000 x 300": lambda: (uniform(8000, 300).astype(np.float32), 10),
    "sparse, 5,000 x 20,000": lambda: (
        sparse.random_array((5000, 20_000), density=0.003, rng=0, format="csr"),
        10,
    ),
    "200,000 queries among 50,000 x 2": lambda: (
        uniform(50_000, 2),
        8,
        1.2 * uniform(200_000, 2)[::-1].copy(),
    ),
    "100 queries among 500,000 x 3": lambda: (roll(500_000), 8, roll(100, 8)),
    "1,000 queries among 20,000 x 300": lambda: (uniform(20_000, 300), 8, uniform(1000, 300) ** 2),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_knn(race, name):
    X, k, *queries = SEARCHES[name]()
    trees = X.shape[1] <= 10 or (
        X.shape[1] < 128 and any(word in name for word in ("sphere", "clusters"))
    )
    rivals = peers.searches(X, k, *queries, trees=trees, brute=X.shape[1] >= 10)
    race(f"`knn`, {name}", lambda: pm.knn(X, k, *queries)[0][:, -1], rivals, close(1e-5))


@pytest.mark.parametrize(
    ("n", "features", "eps"),
    [(300, 2, 0.15), (200_000, 1, 1e-4), (200_000, 3, 0.03), (20_000, 10, 0.6), (8000, 300, 6.4)],
)
def test_radius(race, n, features, eps):
    X = uniform(n, features)
    rivals = {
        "scikit-learn": lambda: radius_neighbors_graph(X, eps, mode="distance", n_jobs=-1).nnz
    }
    if features <= 10:
        rivals["cKDTree"] = lambda: peers.ball_graph(X, eps).nnz
    race(
        f"`radius_neighbors`, {n:,} x {features}",
        lambda: np.int64(pm.radius_neighbors(X, eps).nnz),
        rivals,
        close(0),
    )


def test_transformer(race):
    X = sphere(10_000, 4, 50, 0.02)
    ours, theirs = (
        kind(n_neighbors=90, n_jobs=-1)
        for kind in (pm.KNeighborsTransformer, KNeighborsTransformer)
    )
    race(
        "`KNeighborsTransformer`, 10,000 x 50, k = 90",
        lambda: ours.fit_transform(X).data,
        {"scikit-learn": lambda: theirs.fit_transform(X).data},
        close(1e-6),
    )


@pytest.mark.parametrize(
    ("n", "features", "k"), [(300, 3, 5), (500_000, 3, 10), (20_000, 10, 200), (5000, 300, 30)]
)
def test_weights(race, n, features, k):
    X = bent_box(n, 2, features)
    race(
        f"`lle_weights`, {n:,} x {features}, k = {k}",
        lambda: pm.lle_weights(X, n_neighbors=k, c=1e-3),
        {"NumPy": lambda: peers.nearest_weights(X, k, 1e-3)},
        lambda ours, W: close(1e-9)(ours @ X, W @ X),
    )


@pytest.mark.parametrize(
    ("name", "transpose"), [("grid", False), ("grid", True), ("random", False), ("random", True)]
)
def test_operator(race, name, transpose):
    X = pm.Disc().grid(250) if name == "grid" else pm.Disc().sample(50_000, 7)
    operator, A, x = pm.lle_operator(X, 0.07), pm.lle_matrix(X, 0.07), np.cos(9 * X[:, 0])
    call, A = (operator.rmatvec, A.T) if transpose else (operator.matvec, A)
    race(
        f"`lle_operator` {call.__name__}, 50,000 {name} points",
        lambda: call(x),
        {"SciPy CSR": lambda: A @ x},
        close(1e-10),
    )


SPECTRA = {
    "300 random points, 4 pairs": lambda: (pm.Disc().sample(300, 7), 4, 0.35, 2),
    "3,000 random points, 10 pairs": lambda: (pm.Disc().sample(3000, 7), 10, 0.15, 2),
    "cap of 20,000, 2 pairs": lambda: (pm.SphericalCap(1.2).sample(20_000, 7), 2, 0.1, 2),
    "3-ball grid of 31,000, 20 pairs": lambda: (pm.Ball(3).grid(40), 20, 0.17, 3),
    "100,000 on a line, eps = 0.0002, 6 pairs": lambda: (
        pm.Interval().grid(100_000),
        6,
        2.05e-4,
        1,
    ),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_spectrum(race, name):
    X, count, eps, dim = SPECTRA[name]()
    modes = {"ARPACK": False, "ARPACK shift-invert": True}
    modes = {k: v for k, v in modes.items() if len(X) <= 3000 or v == (dim == 1)}
    rivals = {
        label: lambda v=v: peers.arpack(peers.ball_weights(X, eps, dim), count, eps, v)
        for label, v in modes.items()
    }

    def check(ours, theirs):
        # ARPACK can miss a copy of a multiple eigenvalue, so only its least ones are held to ours.
        assert (
            abs(theirs[theirs <= ours[-1] + 1e-6, None] - ours).min(axis=1).max() < 1e-6 * ours[-1]
        )

    race(
        f"`lle_spectrum`, {name}",
        lambda: pm.lle_spectrum(X, count, eps, dim=dim).values.real,
        rivals,
        check,
    )


def test_nearest_spectrum(race):
    X = pm.Disc().sample(100_000, 7)
    race(
        "`lle_spectrum`, 100,000 points, k = 12, 8 pairs",
        lambda: pm.lle_spectrum(X, 8, 0.01, 12, c=1e-4).values.real,
        {
            "ARPACK shift-invert": lambda: peers.arpack(
                peers.nearest_weights(X, 12, 1e-4), 8, 0.01, True
            )
        },
        close(1e-7),
    )


def test_frobenius(race):
    values, angles = np.linspace(0.5, 20, 50), np.linspace(0.3, np.pi / 2, 200)
    race(
        "`LimitOperator.frobenius`, 50 values x 200 depths",
        lambda: pm.LimitOperator(pm.Disc(), 0.07).frobenius(values, 0.07 * np.sin(angles), 2)[0],
        {
            "solve_ivp": lambda: np.array(
                [peers.shoot(v, 2, 0.07, t_eval=angles).y[0] for v in values]
            )
        },
        close(1e-8),
    )


EMBEDDINGS = {
    "300 x 3, k = 8": lambda: (bent_box(300, 2, 3), {"n_neighbors": 8}),
    "300 x 3, ltsa": lambda: (bent_box(300, 2, 3), {"method": "ltsa"}),
    "5,000 x 1, k = 20": lambda: (
        np.linspace(0, 1, 5000)[:, None] ** 1.3,
        {"n_neighbors": 20, "n_components": 1},
    ),
    "5,000 x 10, k = 200": lambda: (bent_box(5000, 2, 10), {"n_neighbors": 200}),
    "2,000 x 10, k = 100, modified": lambda: (
        bent_box(2000, 2, 10),
        {"n_neighbors": 100, "method": "modified"},
    ),
    "3,000 x 300, modified": lambda: (
        bent_box(3000, 3, 300),
        {"n_neighbors": 20, "n_components": 3, "method": "modified"},
    ),
    "3,000 x 50, 20 components": lambda: (
        bent_box(3000, 3, 50),
        {"n_neighbors": 30, "n_components": 20},
    ),
    "6-manifold, 6,000 x 50": lambda: (
        bent_box(6000, 6, 50),
        {"n_neighbors": 20, "n_components": 6},
    ),
    "4-manifold, 3,000 x 50, ltsa": lambda: (
        bent_box(3000, 4, 50),
        {"n_neighbors": 25, "n_components": 4, "method": "ltsa"},
    ),
    "2,000 x 5, dense solver": lambda: (bent_box(2000, 2, 5), {"eigen_solver": "dense"}),
    "float32, 20,000 x 3": lambda: (roll(20_000).astype(np.float32), {}),
}


@pytest.mark.parametrize("name", EMBEDDINGS)
def test_embedding(race, name):
    X, settings = EMBEDDINGS[name]()
    settings = {"n_neighbors": 12, "n_jobs": -1, "eigen_solver": "arpack"} | settings
    theirs = LocallyLinearEmbedding(**settings)
    race(
        f"Embedding, {name}",
        lambda: pm.LocallyLinearEmbedding(**settings).fit_transform(X),
        {"scikit-learn": lambda: theirs.fit_transform(X)},
        same_subspace(0.3 if "ltsa" in name else 1e-3),
    )


@pytest.mark.parametrize(
    "form", ["precomputed", "sparse", "cosine", "a jittered grid", "each row 3 times", "8 pieces"]
)
def test_embedding_forms(race, form):
    """scikit-learn cannot take these, or gets them wrong, so it is given the clean dense points."""
    X, settings = (
        bent_box(4000, 2, 10),
        {"metric": form} if form in ("precomputed", "cosine") else {},
    )
    if form == "cosine":
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    if form == "a jittered grid":
        X = np.indices((80, 50)).reshape(2, -1).T * [1, 1.01] + 0.01 * uniform(4000, 2)
    given = {
        "precomputed": lambda: cdist(X, X),
        "sparse": lambda: sparse.hstack(
            [sparse.csr_array(X), sparse.csr_array((4000, 20_000))], "csr"
        ),
        "each row 3 times": lambda: np.tile(X, (3, 1)),
        "8 pieces": lambda: np.vstack([X + 100 * piece for piece in range(8)]),
    }.get(form, lambda: X)()

    def check(ours, theirs):
        same_subspace(1e-3)(ours[:4000] - ours[:4000].mean(axis=0), theirs)

    race(
        f"Embedding, 4,000 points, {form}",
        lambda: pm.LocallyLinearEmbedding(n_neighbors=12, **settings).fit_transform(given),
        {
            "scikit-learn": lambda: LocallyLinearEmbedding(n_neighbors=12, n_jobs=-1).fit_transform(
                X
            )
        },
        check,
        share=1 / 8 if "pieces" in form else 1,
    )


@pytest.mark.parametrize(("features", "queries"), [(3, 1), (3, 300), (300, 1), (300, 2000)])
def test_transform(race, features, queries):
    X = bent_box(5000 + queries, 2, features)
    ours, theirs = (
        kind(n_neighbors=12).fit(X[:5000])
        for kind in (pm.LocallyLinearEmbedding, LocallyLinearEmbedding)
    )
    race(
        f"`transform`, {queries:,} x {features}",
        lambda: abs(ours.transform(X[5000:])),
        {"scikit-learn": lambda: abs(theirs.transform(X[5000:]))},
        close(1e-3),
    )


@pytest.mark.parametrize("method", ["inverse_transform", "score", "distance_to_data"])
def test_embedding_methods(race, method):
    X, new = roll(30_000), roll(30_000, 8)
    model = pm.LocallyLinearEmbedding(n_neighbors=12).fit(X)
    placed = model.transform(new)

    def carry(source, queries, values):
        near = peers.neighbors(source, 12, queries)[1]
        offsets = source[near] - queries[:, None]
        weights = peers.table_weights(offsets, 1e-3 * (offsets**2).sum(axis=(1, 2), keepdims=True))
        return np.einsum("qk,qkd->qd", weights, values[near]), near

    def score():
        carried, before = carry(X, new, model.embedding_)
        return (
            (before[:, :10, None] == peers.neighbors(model.embedding_, 10, carried)[1][:, None])
            .any(axis=2)
            .mean()
        )

    def distance():
        offsets, _, axes = peers.local_axes(X, 12, new)
        return abs((offsets.mean(axis=1) * axes[..., 2]).sum(axis=1))

    rival = {
        "inverse_transform": lambda: carry(model.embedding_, placed, X)[0],
        "score": score,
        "distance_to_data": distance,
    }[method]
    given = placed if method == "inverse_transform" else new
    race(
        f"`{method}`, 30,000 points",
        lambda: getattr(model, method)(given),
        {"NumPy": rival},
        lambda a, b: close(0.02)(np.mean(a), np.mean(b)),
    )


@pytest.mark.parametrize(
    ("n", "features", "rank"),
    [(300, 3, 3), (1_000_000, 3, 3), (100_000, 50, 50), (100_000, 50, 6), (5000, 784, 784)],
)
def test_affine(race, n, features, rank):
    X = generator().standard_normal((n, rank))
    X = X if rank == features else X @ uniform(rank, features)
    y = np.sin(X[:, 0])
    rivals = {
        "NumPy lstsq": lambda: np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0],
        "scikit-learn": lambda: LinearRegression().fit(X, y).coef_,
    }
    race(
        f"`affine_fit`, {n:,} x {features} of rank {rank}",
        lambda: pm.affine_fit(X, y).coef,
        rivals,
        close(1e-8),
    )


@pytest.mark.parametrize(
    ("n", "dim", "features", "k", "method"),
    [
        (300, 1, 2, 10, "predict"),
        (200_000, 2, 3, 12, "predict"),
        (10_000, 2, 5, 200, "predict"),
        (10_000, 4, 10, 60, "predict"),
        (3000, 6, 50, 100, "predict"),
        (3000, 2, 784, 30, "predict"),
        (20_000, 2, 10, 30, "gradient"),
    ],
)
def test_regressor(race, n, dim, features, k, method):
    X, queries = np.split(sphere(2 * n, dim, features), 2)
    y = np.sin(2 * X[:, 0] / X[:, 0].std() / 2)
    model = pm.ManifoldRegressor(k, dim, "chart").fit(X, y)

    def check(ours, theirs):
        assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.9

    race(
        f"`{method}`, {dim}-manifold, {n:,} x {features}, k = {k}",
        lambda: getattr(model, method)(queries),
        {"NumPy plane": lambda: peers.local_plane(X, y, queries, k, 0.01)[method == "gradient"]},
        check,
    )


@pytest.mark.parametrize(
    ("n", "features", "call"),
    [
        (300, 3, "local_geometry"),
        (100_000, 3, "local_geometry"),
        (5000, 50, "local_geometry"),
        (20_000, 3, "diagnose"),
    ],
)
def test_geometry(race, n, features, call):
    X = sphere(n, 2, features)
    model = pm.ManifoldRegressor(27).fit(X, np.sin(3 * X[:, 0]))
    ours = {
        "local_geometry": lambda: np.linalg.norm(
            pm.local_geometry(X, 2, 27).mean_curvature, axis=1
        ),
        "diagnose": lambda: model.diagnose(X).curvature,
    }[call]
    race(
        f"`{call}`, {n:,} x {features}",
        ours,
        {"NumPy": lambda: peers.surface_bending(X, 27, X)},
        lambda a, b: close(0.2)(a.mean(), b.mean()),
    )


def test_frenet(race):
    t = generator().uniform(0, 400, 50_000)
    X = np.column_stack([np.cos(t), np.sin(t), t / 2])
    race(
        "`frenet_frames`, 50,000 x 3",
        lambda: pm.frenet_frames(X).curvatures[:, 0],
        {"NumPy": lambda: peers.curve_bending(X, 32)},
        close(0.01),
    )


@pytest.mark.parametrize(
    ("n", "dim", "features"), [(300, 2, 3), (200_000, 3, 10), (10_000, 6, 300)]
)
def test_dimension(race, n, dim, features):
    X = sphere(n, dim, features)

    def plain():
        variances = peers.local_axes(X, 12 * dim, X[:100])[1]
        return (np.median(variances / variances[:, :1], axis=0) > 0.25).sum()

    race(
        f"`intrinsic_dimension`, {n:,} x {features}",
        lambda: np.int64(pm.intrinsic_dimension(X)),
        {"NumPy, told the patch size": plain},
        close(0),
    )


def test_depth(race):
    X = pm.Annulus(0.3).sample(60_000, 7)

    def plain():
        graph = peers.ball_graph(X, 0.06)
        return np.linalg.norm((graph @ X + X) / (graph.sum(axis=1)[:, None] + 1) - X, axis=1)

    def check(ours, theirs):
        assert np.corrcoef(ours, theirs)[0, 1] < -0.9

    race(
        "`boundary_depth`, 60,000 points",
        lambda: pm.boundary_depth(X, 0.06, 2),
        {"SciPy": plain},
        check,
    )


def printed(*arguments):
    return lambda: (
        subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, check=True
        ).stdout
    )


EMBED = "print(f'{L(n_neighbors=12).fit(X).reconstruction_error_:.3e}')"
STARTS = {
    "`import pymanifold`": (
        "import pymanifold; print(1)",
        "import sklearn.manifold; print(1)",
        "scikit-learn",
    ),
    "Start Python, import and search 1,000 points": (
        "import pymanifold as pm; print(pm.knn(X, 5)[1][:, -1].sum())",
        "from pykdtree.kdtree import KDTree; print(KDTree(X).query(X, 6)[1][:, -1].sum())",
        "pykdtree",
    ),
    "Start Python, import and embed 1,000 points": (
        "from pymanifold import LocallyLinearEmbedding as L; " + EMBED,
        "from sklearn.manifold import LocallyLinearEmbedding as L; " + EMBED,
        "scikit-learn",
    ),
}


@pytest.mark.parametrize("name", STARTS)
def test_start(race, name):
    ours, theirs, peer = STARTS[name]
    data = "import numpy; X = numpy.random.default_rng(0).random((1000, 3)); "
    race(
        name,
        printed("-Pc", data + ours),
        {peer: printed("-Pc", data + theirs)},
        np.testing.assert_equal,
    )


def test_command(race):
    def script():
        return peers.arpack(
            peers.ball_weights(pm.Disc().grid(300), 0.06, 2), 24, 0.06
        ), peers.shooting_spectrum(0.06, 24)

    def check(ours, theirs):
        assert all(f"{values[5]:.6f}" in ours for values in theirs)

    command = printed(
        "-m", "pymanifold", "compare", "disc", "--grid", "300", "--eps", "0.06", "--count", "24"
    )
    race(
        "`pymanifold compare` (`compare_spectra`), disc m = 300", command, {"SciPy": script}, check
    )
