"""The limits of a linear fit on a shrinking patch. `pymanifold.theory` is their namespace."""
