"""The run folder, and the loop that gets steps done."""
