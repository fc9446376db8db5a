"""Flower's memory of tasks, which also takes Outfold's own events."""

from typing import Any

from celery import states
from flower.events import EventsState

from outfold_workers.app import STEP_CHANGED


class Tasks(EventsState):  # type: ignore[misc]
    def event(self, event: dict[str, Any]) -> None:
        if event["type"] == "task-failed":  # so that the list shows the cause
            event["result"] = event.get("exception")
        if event["type"] != STEP_CHANGED:
            super().event(event)
            return
        task = self.tasks.get(event["uuid"])
        # Progress leaves a step STARTED. Celery ranks any state of ours above that one.
        if task and task.state in (states.PENDING, states.RECEIVED, states.STARTED):
            task.result, task.state = event["result"], event["state"] or task.state
            self.search_engine.upsert(task)
