"""Protocols: which utterances train, validate and are scored in each fold."""
