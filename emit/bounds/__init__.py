"""Checks that keep a kernel inside the arrays that it is lent."""
