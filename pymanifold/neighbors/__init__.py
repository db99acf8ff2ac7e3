"""Neighbour search among dense rows, sparse rows or given distances, behind one `Space`."""
