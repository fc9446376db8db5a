"""What a job writes: result.json, its tables, and the report."""
