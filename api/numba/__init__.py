"""Numba functions as kernels, and gradalog functions inside Numba code."""
