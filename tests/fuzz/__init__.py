"""A differential fuzzer: random C functions, with every derivative mode checked by the others."""
