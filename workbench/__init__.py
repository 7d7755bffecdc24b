"""Commands for the authors of rules: questions, proofs, reports and checks."""
