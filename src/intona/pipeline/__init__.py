"""What the scripts in stages/ share: how a stage starts, and the files that stages exchange."""
