"""Where a query lies on a body, and how pictures are turned. Conventions: docs/conventions.md."""
