"""How `rules check` holds a summary to its function."""
