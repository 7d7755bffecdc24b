"""Derivatives of code that a team of threads runs."""
