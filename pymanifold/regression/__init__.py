"""Regression on manifolds: the affine fit, its closed forms, and an estimator."""
