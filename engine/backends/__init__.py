"""What evaluates a program: clingo's grounder, or Soufflé."""
