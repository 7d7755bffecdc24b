"""Words for refusals, warnings and remarks."""
