"""Flower's memory of tasks, which also takes Outfold's own events."""

from typing import Any

from celery import states
from flower.events import EventsState

from outfold_tasks.catalog import STEPS
from outfold_workers.app import JOB_ENDED, STEP_CHANGED
from outfold_workers.monitor.endings import Endings
from outfold_workers.presence import EndedJob


class Tasks(EventsState):  # type: ignore[misc]
    def __init__(self, endings: Endings, **limits: int) -> None:
        super().__init__(**limits)
        self._endings = endings

    def event(self, event: dict[str, Any]) -> None:
        if event["type"] == JOB_ENDED:
            self._endings.add(event["run"], EndedJob(**event["job"]))
        elif event["type"] == STEP_CHANGED:
            self._change(event)
        else:
            if event["type"] == "task-failed":  # so that the list shows the cause
                event["result"] = event.get("exception")
            super().event(event)
            if event["type"] in ("task-sent", "task-received"):
                self._name_queue(self.tasks[event["uuid"]], event)

    def _change(self, event: dict[str, Any]) -> None:
        task = self.tasks.get(event["uuid"])
        # Progress leaves a step STARTED. Celery ranks any state of ours above that one.
        if task and task.state in (states.PENDING, states.RECEIVED, states.STARTED):
            task.result, task.state = event["result"], event["state"] or task.state
            self.search_engine.upsert(task)

    def _name_queue(self, task: Any, event: dict[str, Any]) -> None:
        """Celery's own is lost if events cross, and a step that is sent to one worker has its name."""
        kind = STEPS.get(event["name"].removeprefix("outfold."))
        task.routing_key = kind.queue if kind else event.get("queue", task.routing_key)
