"""Measures and exports made from a track."""
