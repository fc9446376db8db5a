"""The policies that a job names: their options, their sweeps, and users' own."""

import inspect
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from outfold.bandits.job import BanditJob
from outfold.bandits.summary import Sweep
from outfold.jobs import listed
from outfold_tasks import plugins
from outfold_tasks.bandits.policies import POLICIES, custom
from outfold_tasks.bandits.policies.base import Policy
from outfold_tasks.bandits.records import policy_named
from outfold_tasks.errors import InputError, suggest

DEFAULT_POLICIES = ("ucb", "thompson", "ab-test", "random")
WITH_CONTEXT = ("linucb", "lints", "thompson", "random")
AS_RUN = "as-run"
MOST_POLICIES = 100


@dataclass(frozen=True)
class Choice:
    name: str
    options: dict[str, float] = field(default_factory=dict)
    user_code: str | None = None  # the digest of its plug-in

    @property
    def policy(self) -> Policy:
        return policy_named(self.name, self.user_code)


@dataclass(frozen=True)
class Choices:
    policies: dict[str, Choice]  # by the name as typed
    sweeps: list[Sweep]
    plugins: dict[str, Path]  # those that are used, by digest


def read_policies(job: BanditJob) -> Choices:
    files = {plugins.load(path): path for path in job.plugin}
    own = {name: digest for digest in files for name in custom.functions_in(digest)}
    has_past = job.counts is not None or job.events is not None
    found, sweeps = {}, []
    for typed in job.policy or (WITH_CONTEXT if job.has_context else DEFAULT_POLICIES):
        written, *settings = typed.replace(" ", "").split(":")
        name = written if written in own else written.lower()
        if name not in own and name not in POLICIES:
            raise InputError(f"There is no policy {name!r}. {suggest(name, [*POLICIES, *own])}")
        if name in own:
            custom.check_compiles(own[name], name)
        elif name == AS_RUN and not has_past:
            raise InputError(
                "as-run is the split of a past test. Give one with --counts or --events."
            )
        policy = policy_named(name, own.get(name))
        if policy.contextual and not job.has_context:
            raise InputError(f"{name} needs a context. Name its columns with --context.")
        grid = dict(_values(name, policy, setting) for setting in settings if setting)
        points = [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]
        labels = [
            ":".join([name, *(f"{key}={value:g}" for key, value in point.items())])
            for point in points
        ]
        for label, point in zip(labels if len(points) > 1 else [typed], points, strict=True):
            found[label] = Choice(name, point, own.get(name))
        if len(swept := [key for key, values in grid.items() if len(values) > 1]) == 1:
            sweeps.append(Sweep(name, swept[0], grid[swept[0]], labels))
    if has_past and not any(choice.name == AS_RUN for choice in found.values()):
        found[AS_RUN] = Choice(AS_RUN)
    if len(found) > MOST_POLICIES:
        raise InputError(f"The job has {len(found):,} policies; the limit is {MOST_POLICIES}.")
    used = {choice.user_code for choice in found.values()}
    return Choices(
        found, sweeps, {digest: path for digest, path in files.items() if digest in used}
    )


@contextmanager
def functions_as_a_plugin(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """From Python, a policy may be a function. Its source goes in a file, which workers can load."""
    policies: Sequence[str | Callable[..., float]] = listed(options.get("policy") or [])
    if not (functions := [policy for policy in policies if callable(policy)]):
        yield options
        return
    try:
        sources = [textwrap.dedent(inspect.getsource(function)) for function in functions]
    except (OSError, TypeError):
        raise InputError(
            "A policy's source cannot be found. Put it in a file, and name that with `plugin`."
        ) from None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "policies.py")
        path.write_text(
            "\n".join(["import math\nfrom math import *\nimport numpy as np\n", *sources]), "utf-8"
        )
        names = [policy.__name__ if callable(policy) else policy for policy in policies]
        yield options | {"policy": names, "plugin": [*listed(options.get("plugin") or []), path]}


def _values(name: str, policy: Policy, setting: str) -> tuple[str, list[float]]:
    if not policy.options:
        raise InputError(f"The policy {name} has no settings. Write it as {name}.")
    key, _, text = setting.partition("=")
    named = [option for option in policy.options if option.name.lower() == key.lower()]
    option = (named or policy.options)[0]
    with suppress(ValueError):
        values = list(dict.fromkeys(map(float, text.split(","))))
        if named and all(option.least <= value <= option.most for value in values):
            return option.name, values
    others = "".join(f" It also takes {other.name}." for other in policy.options if other != option)
    raise InputError(
        f"The policy {name} cannot take {setting!r}. Write it as {name}:{option.name}="
        f"{option.default}, with a value from {option.least:g} to {option.most:g}.{others}"
    )
