"""Neighbours and LLE weights for a Dask array of points that no worker holds whole."""

from .search import knn
from .weights import lle_weights

__all__ = ["knn", "lle_weights"]
