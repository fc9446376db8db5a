"""docker-compose.yml, as Compose itself reads it."""

import json
import os
import shutil
import subprocess

from harness import ENVIRONMENT, ROOT

SECRETS = {"REDIS_PASSWORD": "0123abcd", "FLOWER_LOGIN": "me:pw"}
SERVERS = ("redis", "flower", "worker", "bandit-worker")  # in the order in which they start


def compose(*words, **environment):
    program = shutil.which("docker-compose") or shutil.which("docker")
    assert program, "This test needs docker-compose on PATH. Run tests/run, which installs it."
    command = [program, *["compose"] * program.endswith("docker"), "--env-file", os.devnull]
    return subprocess.run(
        [*command, "--profile", "submit", *words],
        cwd=ROOT,
        env=ENVIRONMENT | environment,
        capture_output=True,
        text=True,
    )


def read_services(**variables):
    return json.loads(compose("config", "--format", "json", **SECRETS | variables).stdout)[
        "services"
    ]


def environment_of(service):
    """With Redis on loopback."""
    variables = service["environment"].items()
    return {name: value.replace("@redis:", "@127.0.0.1:") for name, value in variables}


def unescaped(command):
    return [str(word).replace("$$", "$") for word in command]


def health_check_of(service):
    kind, *words = service["healthcheck"]["test"]
    return ["sh", "-c", *words] if kind == "CMD-SHELL" else words
