"""Jobs and their cache: a model on a fold, or on a whole corpus."""
