"""From the user's files to one linked module."""
