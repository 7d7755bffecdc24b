"""From source files to facts: front ends, requests, preparation and extraction."""
