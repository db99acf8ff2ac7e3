"""Locally Linear Embedding: the matrix, its spectrum, and the estimator."""
