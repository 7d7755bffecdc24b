"""Functions over arrays as native code that Python can call, and their transformations."""
