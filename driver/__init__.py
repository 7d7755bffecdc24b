"""The pipeline from a request to native code, and snapshots of its stages."""
