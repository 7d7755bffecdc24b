"""Batched IR from the derived relations."""
