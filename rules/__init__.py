"""The analyses and the library tables, as Datalog files, and the IR that the tables refer to."""
