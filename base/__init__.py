"""What every layer needs: errors, files, child processes, the cache and timings."""
