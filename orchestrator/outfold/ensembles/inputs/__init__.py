"""From tables to checked arrays. Bad input is refused here, before any work is queued."""
