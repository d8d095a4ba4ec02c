"""Running notebooks into HTML reports, and what a notebook records about itself."""
