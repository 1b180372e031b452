"""Where a chain starts, and what it learns in warm-up. None of this changes the law that it samples."""
