"""Locally Linear Embedding. `fit.fit_embedding` lists its stages."""
