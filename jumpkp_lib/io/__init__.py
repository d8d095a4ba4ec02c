"""Photos, clips, tables and downloads, as they come."""
