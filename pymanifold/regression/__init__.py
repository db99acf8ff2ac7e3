"""Regression on manifolds: the affine fit, and an estimator."""
