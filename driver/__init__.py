"""The pipeline, native code and the command line."""
