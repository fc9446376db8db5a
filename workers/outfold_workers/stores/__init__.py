"""How artifacts travel between the orchestrator and workers."""
