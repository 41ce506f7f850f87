"""A git and DVC project: making one, and what the scripts in its stages/ share."""
