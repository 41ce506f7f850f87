"""Evaluations as MLflow runs."""
