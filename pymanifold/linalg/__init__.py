"""Eigenvalue and sparse solvers that know nothing of where their matrices come from."""
