"""Writes out for each derived type what flang's runtime would look up while the program runs."""
