"""What both modes do with the memory that holds derivatives."""
