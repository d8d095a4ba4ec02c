"""Following one athlete through a clip."""
