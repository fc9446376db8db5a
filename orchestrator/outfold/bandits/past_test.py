"""The arms and rewards of a log."""

from outfold.experiments import events
from outfold.tables.table import Table

Events = events.Events


def read_events(table: Table, arm: str, reward: str) -> Events:
    return events.read_events(table, arm, reward, [])
