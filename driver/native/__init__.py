"""From object code to libraries and programs, as the linker would."""
