"""Graphs over frames, handed on as tables of edge weights."""
