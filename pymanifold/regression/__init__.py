"""Regression on a manifold. `fit.fit_regression` lists the estimator's stages."""
