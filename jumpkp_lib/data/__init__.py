"""Labelled photos: one sample type and a reader for each layout."""
