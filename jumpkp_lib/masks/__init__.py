"""Body-part masks for labelled photos."""
