"""Graphs over frames, built with DGL and handed on as tensors."""
