"""Outfold's pages in Flower. Each shows the true backlog, which is not in Redis's queues."""

from pathlib import Path

from flower import urls
from flower.views import BaseHandler
from redis import RedisError
from tornado import template, web

from outfold_workers.overview import Overview

TEMPLATES = Path(__file__).with_name("templates")
GAUGES = {
    "waiting": ("outfold_steps_waiting", "Steps of the running jobs that no worker has begun"),
    "running": ("outfold_steps_running", "Steps on a worker"),
    "slots": ("outfold_slots", "Slots of the healthy workers"),
}


class Templates(template.BaseLoader):
    """Outfold's, and otherwise Flower's. `flower/NAME` is always Flower's."""

    def resolve_path(self, name: str, parent_path: str | None = None) -> str:
        return name

    def _create_template(self, name: str) -> template.Template:
        path = TEMPLATES / name
        if not path.exists():
            path = Path(urls.settings["template_path"], name.removeprefix("flower/"))
        return template.Template(path.read_bytes(), name=name, loader=self)


class OverviewHandler(BaseHandler):  # type: ignore[misc]
    async def get(self) -> None:
        if not self.current_user:
            raise web.HTTPError(401)
        read = self.application.io_loop.run_in_executor
        try:
            self.answer(await read(None, Overview.of, self.settings["redis"]))
        except RedisError:
            raise web.HTTPError(503, "The broker does not answer.") from None

    def answer(self, overview: Overview) -> None:
        self.write(overview.to_json())


class Jobs(OverviewHandler):
    def answer(self, overview: Overview) -> None:
        self.render("jobs.html", overview=overview, ended=self.settings["endings"].latest_first)


class Queues(OverviewHandler):
    def answer(self, overview: Overview) -> None:
        self.render("broker.html", broker_url=self.application.broker_uri, queues=_queues(overview))


class QueueLengths(OverviewHandler):
    def answer(self, overview: Overview) -> None:
        self.write({"active_queues": _queues(overview)})


class Metrics(OverviewHandler):
    """Prometheus's text format. Flower's own would name workers to anyone, with no login."""

    def answer(self, overview: Overview) -> None:
        self.set_header("Content-Type", "text/plain; version=0.0.4")
        for field, (name, meaning) in GAUGES.items():
            self.write(f"# HELP {name} {meaning}\n# TYPE {name} gauge\n")
            for queue, load in overview.queues.items():
                self.write(f'{name}{{queue="{queue}"}} {getattr(load, field)}\n')
        self.write(
            f"# TYPE outfold_workers_sick gauge\noutfold_workers_sick {len(overview.sick)}\n"
        )


def _queues(overview: Overview) -> list[dict[str, object]]:
    return [
        {
            "name": name,
            "messages": load.waiting + load.running,
            "messages_ready": load.waiting,
            "messages_unacknowledged": load.running,
            "consumers": load.slots,
        }
        for name, load in overview.queues.items()
    ]


ROUTES = [
    ("/jobs", Jobs),
    ("/broker", Queues),
    ("/metrics", Metrics),
    ("/api/cluster", OverviewHandler),
    ("/api/queues/length", QueueLengths),
]
