"""The orchestrator's side of a cluster."""
