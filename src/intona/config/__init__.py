"""The shared settings' types, what models and feature sets have in common, and project paths."""
