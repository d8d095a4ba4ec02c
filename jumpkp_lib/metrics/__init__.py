"""Scores for predicted points."""
