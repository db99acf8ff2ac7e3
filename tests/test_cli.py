import json
import os
import subprocess
import sys

import numpy as np
import pytest
import sklearn.datasets
from support import LLE, assert_values, large

import pymanifold as pm
from pymanifold import cli


def test_info(capsys):
    assert cli.main(["info"]) == 0
    lines = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert (lines["version"], lines["backend"]) == (pm.__version__, pm.backend())
    assert set(lines) == {"version", "backend", "SIMD", "threads"}


def test_compare_prints_json_and_draws(capsys, tmp_path):
    assert (
        cli.main(
            [
                "compare",
                "interval",
                "--grid",
                "5000",
                "--count",
                "12",
                "--json",
                "--plot",
                str(tmp_path / "a.png"),
            ]
        )
        == 0
    )
    assert_values(
        np.array(json.loads(capsys.readouterr().out)["matrix"]),
        LLE["interval_matrix"]["full"]["5000"],
        1e-7,
    )
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_compare_prints_a_table_with_progress_on_a_terminal(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(cli, "_QUIET_SECONDS", 0)
    assert (
        cli.main(
            [
                "compare",
                "disc",
                "--grid",
                "90",
                "--eps",
                "0.12",
                "--count",
                "6",
                "--json",
                str(tmp_path / "a.json"),
            ]
        )
        == 0
    )
    printed = capsys.readouterr()
    assert printed.out.count("0.423591") == 2
    assert "100%" in printed.err
    assert json.loads((tmp_path / "a.json").read_text())["points"] == 6180


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare disc --eps -1", "eps must be positive"),
        ("compare disc --grid 10", "no neighbour"),
        ("compare disc --eps 0.1 --boundary dirichlet", "0.062896"),
        ("compare disc --plot missing/a.png", "folder does not exist"),
        ("compare disc --plot a.bad", "suffix"),
        ("compare disc --grid 100000000", "GB of memory"),
        pytest.param(f"compare disc --grid {10**400}", "large", id="beyond a float"),
        ("reproduce --images .", "directory"),
        ("reproduce --images missing.npz", "missing.npz"),
        (f"reproduce --images {__file__}", "not a .npy or .npz"),
    ],
)
def test_errors_are_one_line(arguments, message, capsys):
    assert cli.main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


IMAGES = np.ones((3, 4))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": IMAGES}, "named 'images'"),
        ({"images": 1.0}, "one image in each row"),
        ({"images": IMAGES[:0]}, "one image in each row"),
        ({"images": IMAGES.astype(str)}, "real numbers"),
        ({"images": IMAGES.astype(object)}, "not a .npy or .npz"),
        ({"images": IMAGES * np.nan}, "NaN"),
        ({"images": IMAGES, "labels": ["a", "b", "c"]}, "include a 2"),
        ({"images": IMAGES, "labels": 2}, "one digit for each"),
    ],
)
def test_odd_images_are_refused_before_any_work(arrays, message, tmp_path, capsys):
    np.savez(path := tmp_path / "a.npz", **arrays)
    assert cli.main(["reproduce", str(tmp_path / "out"), "--images", str(path)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_damaged_images_are_refused(tmp_path, capsys):
    np.savez_compressed(path := tmp_path / "a.npz", images=np.arange(900.0).reshape(9, -1))
    whole = path.read_bytes()
    for damaged in b"", whole[:200], whole[:80] + bytes(50) + whole[130:]:
        path.write_bytes(damaged)
        assert cli.main(["reproduce", str(tmp_path), "--images", str(path)]) == 1
        assert "not a .npy or .npz" in capsys.readouterr().err


def test_running_out_of_memory_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr(cli, "compare_spectra", lambda *_: np.empty(2**58))
    assert cli.main(["compare", "disc"]) == 1
    assert capsys.readouterr().err == "pymanifold: out of memory: ask for a smaller problem\n"


def error_of(*arguments, stdout=subprocess.DEVNULL, **environment):
    command = [sys.executable, "-P", *arguments]
    done = subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    )
    assert done.returncode
    (line,) = done.stderr.splitlines()
    return line


def test_bad_arguments_and_variables_are_one_line():
    command = "-m", "pymanifold"
    assert "--grid" in error_of(*command, "compare", "disc", "--grid", "many")
    assert "PYMANIFOLD_BACKEND" in error_of(*command, "info", PYMANIFOLD_BACKEND="gpu")
    if pm.backend() == "cpp":
        assert "PYMANIFOLD_SIMD" in error_of(*command, "info", PYMANIFOLD_SIMD="v9")


def test_a_missing_numba_names_the_extra():
    code = "import sys; sys.modules['numba'] = None; import pymanifold.__main__"
    assert "[numba]" in error_of("-c", code, "info", PYMANIFOLD_BACKEND="numba")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_one_line(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        error_of("-m", "pymanifold", "info", stdout=pipe, PYTHONUNBUFFERED=unbuffered)


@large
def test_reproduce_draws_every_figure(tmp_path):
    digits = sklearn.datasets.load_digits()
    np.savez(tmp_path / "digits.npz", images=digits.images, labels=digits.target)
    assert (
        cli.main(["reproduce", str(tmp_path / "out"), "--images", str(tmp_path / "digits.npz")])
        == 0
    )
    expected = [f"boundary-figure-{i}.png" for i in range(1, 8)] + [
        f"regression-figure-{i}.png" for i in range(2, 7)
    ]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        *expected,
        "regression-table-1.txt",
    ]


def test_reproduce_fetches_the_test_twos_or_says_what_is_missing(tmp_path, monkeypatch, capsys):
    digits = sklearn.datasets.load_digits()
    images, labels = (
        np.vstack([np.ones((60_000, 64)), digits.data]),
        np.append(np.full(60_000, 2), digits.target),
    )
    monkeypatch.setattr(
        sklearn.datasets,
        "fetch_openml",
        lambda *_, **__: (images, labels.astype(str).astype(object)),
    )
    np.testing.assert_array_equal(pm.studies.fetch_mnist_twos(), digits.data[digits.target == 2])

    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(sklearn.datasets, "fetch_openml", offline)
    assert cli.main(["reproduce", str(tmp_path), "--paper", "regression"]) == 1
    assert "--images" in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 3
