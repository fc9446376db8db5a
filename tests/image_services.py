"""The second half of tests/image: each service of docker-compose.yml in a container of the image.

Redis is the machine's own, started by the compose file's command.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from compose_file import SECRETS, SERVERS, environment_of, health_check_of, read_services, unescaped
from harness import ROOT, Lab, fetch, read_json, wait_for

SUBMITTER = 4321  # as RUN_AS may be, a user whom the image does not know


def buildah(*words):
    return subprocess.check_output(["buildah", *words], text=True).strip()


class Services:
    def __init__(self, image, lab, cleanup):
        self.lab, self.settings = lab, read_services(RUN_AS=f"{SUBMITTER}:{SUBMITTER}")
        self.containers = {}
        for name, service in self.settings.items():
            if "build" in service:
                self.containers[name] = buildah("from", "--pull-never", image)
                cleanup.callback(buildah, "rm", self.containers[name])
        # What the orchestrator mounts, in place of the checkout.
        self.project = lab.folder / "project"
        shutil.copytree(ROOT / "data", self.project / "data")
        os.chown(self.project, SUBMITTER, SUBMITTER)

    def start(self, name, command):
        service = self.settings[name]
        environment = environment_of(service)
        if name not in self.containers:
            return self.lab.start(*unescaped(command), **environment)
        options = [f"--hostname={name}", *(f"--env={k}={v}" for k, v in environment.items())]
        options += [f"--volume={self.project}:{it['target']}" for it in service.get("volumes", [])]
        for key, flag in (("user", "--user"), ("working_dir", "--workingdir")):
            if key in service:
                options += [flag, service[key]]
        container = self.containers[name]
        return self.lab.start("buildah", "run", *options, container, "--", *unescaped(command))

    def serve(self, name):
        """Returns once the service's own health check passes."""
        server = self.start(name, self.settings[name]["command"])

        def is_healthy():
            assert server.popen.poll() is None, server.output
            time.sleep(1)
            return self.start(name, health_check_of(self.settings[name])).popen.wait() == 0

        wait_for(is_healthy, 300)
        print(f"{name} is healthy.", flush=True)
        return server

    def submit(self, words):
        command = [*self.settings["orchestrator"]["entrypoint"], *words]
        print(self.start("orchestrator", command).finish(seconds=1800), flush=True)


def check(services):
    servers = {name: services.serve(name) for name in SERVERS}
    for name in SERVERS[1:]:
        assert servers[name].children()[-1].uids().real == 1000, f"{name} runs as another user"

    services.submit(services.settings["orchestrator"]["command"])
    (run,) = (path.parent for path in services.project.glob("runs/*/result.json"))
    result = read_json(run / "result.json")
    assert result["held_out_mae"] < result["baseline"] / 5
    assert (run / "report.html").stat().st_uid == SUBMITTER
    model = run.relative_to(services.project)
    services.submit(["predict", model, "data/new_diamonds.csv", "--out", "prices.csv"])
    assert len((services.project / "prices.csv").read_text().splitlines()) == 3
    services.submit(["bandit", "--means", "0.1,0.2", "--policy", "ucb"])

    assert fetch(5555, "/api/tasks")[0] == 401
    assert fetch(5555, "/jobs", SECRETS["FLOWER_LOGIN"])[0] == 200
    tasks = json.loads(fetch(5555, "/api/tasks", SECRETS["FLOWER_LOGIN"])[1]).values()
    ran = {(it["name"], it["worker"].split("@")[1]) for it in tasks if it["state"] == "SUCCESS"}
    assert ran >= {
        ("outfold.train", "worker"),
        ("outfold.chain", "worker"),
        ("outfold.replicate", "bandit-worker"),
    }, ran
    print("The image ran both jobs on its workers, and Flower saw their steps.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup, Lab(folder) as lab:
        Path(folder).chmod(0o755)
        check(Services(sys.argv[1], lab, cleanup))
