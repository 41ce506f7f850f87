"""Files in, blocks of samples at their own rate out. The content decides the format."""
