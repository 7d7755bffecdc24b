"""What a prepared module says, as rows."""
