"""Audio to named feature arrays: one frame grid, the descriptors, the sets and their cache."""
