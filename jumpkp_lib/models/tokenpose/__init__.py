"""The paper's model: TokenPose with query tokens (sections 4, 4.2 and 4.3)."""
