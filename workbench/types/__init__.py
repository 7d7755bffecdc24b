"""What the rules know about types, for Python and for `gradalog types`."""
