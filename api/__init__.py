"""gradalog: automatic differentiation of compiled code, decided by Datalog rules."""
