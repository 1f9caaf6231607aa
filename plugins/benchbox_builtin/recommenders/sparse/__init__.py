"""Threaded operations on non-negative sparse matrices, shared by several recommenders."""
