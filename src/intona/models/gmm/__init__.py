"""Gaussian mixtures, and the classifier that is made of them."""
