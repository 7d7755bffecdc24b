"""`gradalog cc`: a compiler and linker that resolves requests."""
