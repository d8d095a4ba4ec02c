"""Overlays and plots. Nothing here paints on the caller's picture."""
