"""Exact neighbour search, shared by LLE, geometry and regression."""
