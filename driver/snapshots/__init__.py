"""Folders that hold a prepared module and its relations."""
