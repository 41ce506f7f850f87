"""A bundle as a web page and an HTTP endpoint on this machine."""
