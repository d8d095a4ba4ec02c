"""Networks that find people, joints, silhouettes and arbitrary points."""
