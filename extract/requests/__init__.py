"""What is asked for, and what the program registers."""
