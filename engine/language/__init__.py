"""The syntax of rule files, and the checks on them."""
