"""`gradalog-rustc`: derivatives in programs that cargo builds."""
