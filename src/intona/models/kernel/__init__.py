"""Models that read one row per utterance through a kernel."""
