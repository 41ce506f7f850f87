"""Pretrained encoders: finding their weights, running them, and pooling their layers."""
