"""The changes that prepare a module for the rules."""
