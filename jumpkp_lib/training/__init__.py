"""Fitting the default head and TokenPose."""
