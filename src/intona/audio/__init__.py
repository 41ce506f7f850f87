"""From files to samples, and what is done to samples before any feature is taken."""
