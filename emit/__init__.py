"""Writes derivative IR. Every decision is read from the derived relations."""
