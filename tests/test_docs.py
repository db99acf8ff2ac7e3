"""The manual's examples run, and its reference is complete."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import mathieu_modcem1
from support import large

import pymanifold as pm

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


@large
@pytest.mark.filterwarnings("ignore:.* of 12000 queries")  # the ambient fit, on purpose
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_save_the_pictures_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), {})
    assert capsys.readouterr().out
    assert all(f"](images/{saved.name})" in text for saved in tmp_path.iterdir())


def test_the_ellipse_example_finds_the_dirichlet_eigenvalue(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(ROOT / "examples" / "ellipse.py"))["laplacian"]
    # With foci at +-0.8, the boundary is a zero of a radial Mathieu function.
    q = brentq(lambda q: mathieu_modcem1(0, q, np.arctanh(0.6))[0], 1, 3)
    assert found[0] == pytest.approx(4 * q / 0.8**2, rel=0.04)


def test_every_public_name_is_in_the_reference():
    listed = set(re.findall(r"::: .*\.(\w+)", (ROOT / "docs" / "api.md").read_text("utf-8")))
    assert {*pm.__all__, *pm.studies.__all__} - listed <= set(pm.theory.__all__)
