"""Cross-validation, and the scores and statistics of its predictions."""
