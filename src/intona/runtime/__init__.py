"""What all other code stands on: errors, arrays, files, cache keys, workers and devices."""
