"""The policies that a job names: their options, their sweeps, and users' own."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from outfold.bandits.job import BanditJob
from outfold.bandits.policy_source import source_of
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
MAX_POLICIES = 100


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
    digests = {name: digest for digest in files for name in custom.policies_in(digest)}
    has_past = job.counts is not None or job.events is not None
    chosen, sweeps = {}, []
    for typed in job.policy or (WITH_CONTEXT if job.has_context else DEFAULT_POLICIES):
        written, *settings = typed.replace(" ", "").split(":")
        name = written if written in digests else written.lower()
        if name not in digests and name not in POLICIES:
            raise InputError(f"There is no policy {name!r}. {suggest(name, [*POLICIES, *digests])}")
        if name in digests:
            custom.check_compiles(digests[name], name)
        elif name == AS_RUN and not has_past:
            raise InputError(
                "as-run is the split of a past test. Give one with --counts or --events."
            )
        policy = policy_named(name, digests.get(name))
        if policy.contextual and not job.has_context:
            raise InputError(f"{name} needs a context. Name its columns with --context.")
        grid = _grid(name, policy, settings)
        points = [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]
        labels = [
            ":".join([name, *(f"{key}={value:g}" for key, value in point.items())])
            for point in points
        ]
        for label, point in zip(labels if len(points) > 1 else [typed], points, strict=True):
            chosen[label] = Choice(name, point, digests.get(name))
        if len(swept := [key for key, values in grid.items() if len(values) > 1]) == 1:
            sweeps.append(Sweep(name, swept[0], grid[swept[0]], labels))
    if has_past and not any(choice.name == AS_RUN for choice in chosen.values()):
        chosen[AS_RUN] = Choice(AS_RUN)
    if len(chosen) > MAX_POLICIES:
        raise InputError(f"The job has {len(chosen):,} policies; the limit is {MAX_POLICIES}.")
    used = {choice.user_code for choice in chosen.values()}
    return Choices(
        chosen, sweeps, {digest: path for digest, path in files.items() if digest in used}
    )


@contextmanager
def functions_as_a_plugin(options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """From Python, a policy may be a function or a class. Its source goes in a file that workers load."""
    policies: Sequence[str | Callable[..., Any]] = listed(options.get("policy") or [])
    if not (given := [policy for policy in policies if callable(policy)]):
        yield options
        return
    try:
        source = source_of(given)
    except (OSError, TypeError):
        raise InputError(
            "A policy's source cannot be found. Put it in a file, and name that with `plugin`."
        ) from None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "policies.py")
        path.write_text(source, "utf-8")
        names = [policy.__name__ if callable(policy) else policy for policy in policies]
        yield options | {"policy": names, "plugin": [*listed(options.get("plugin") or []), path]}


def _grid(name: str, policy: Policy, settings: list[str]) -> dict[str, list[float]]:
    grid: dict[str, list[float]] = {}
    for setting in filter(None, settings):
        key, values = _values(name, policy, setting)
        if key in grid:
            raise InputError(
                f"The policy {name} is given {key} twice. For a sweep, write {name}:{key}=1,2."
            )
        grid[key] = values
    return grid


def _values(name: str, policy: Policy, setting: str) -> tuple[str, list[float]]:
    if not policy.options:
        raise InputError(f"The policy {name} has no settings. Write it as {name}.")
    key, _, text = setting.partition("=")
    named = [option for option in policy.options if option.name.lower() == key.lower()]
    option = (named or policy.options)[0]
    with suppress(ValueError):
        values = list(dict.fromkeys(map(float, text.split(","))))
        in_range = all(option.least <= value <= option.most for value in values)
        if named and in_range and (not option.whole or all(map(float.is_integer, values))):
            return option.name, values
    kind = "whole number" if option.whole else "value"
    others = "".join(f" It also takes {other.name}." for other in policy.options if other != option)
    raise InputError(
        f"The policy {name} cannot take {setting!r}. Write it as {name}:{option.name}="
        f"{option.default}, with a {kind} from {option.least:g} to {option.most:g}.{others}"
    )
