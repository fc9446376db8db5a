"""A step's key depends on what decides its numbers, and on nothing else."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness import ENVIRONMENT, ROOT
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.training.records import Train
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

KEYS = """
import json
from outfold_tasks.bandits.records import Replicate
from outfold_tasks.blending.records import RunChain
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.training.records import Train
from outfold_workers.executor import Step
mae = MetricSpec("mae")
requests = {name: Train(ModelSpec(name), mae, 0, 0) for name in ("xgboost", "network")}
requests |= {name: Replicate("bernoulli", name, {}, 9, 1, True, 0, 0, 1) for name in ("ucb", "thompson")}
requests["chain"] = RunChain(mae, 0, 9)
print(json.dumps({name: Step(request, "").key for name, request in requests.items()}))
"""


def keys():
    environment = ENVIRONMENT | {"PYTHONPATH": "."}
    return json.loads(subprocess.check_output([sys.executable, "-c", KEYS], env=environment))


@pytest.mark.parametrize(
    ("edited", "changed"),
    [
        ("bandits/policies/thompson.py", {"thompson"}),
        ("bandits/draws.py", {"ucb", "thompson"}),
        ("bandits/environments/normal.py", set()),
        ("learners/xgboost/booster.py", {"xgboost"}),
        ("features/categories.py", {"xgboost", "network"}),
        ("blending/absolute/hmc.py", {"chain"}),
        ("metrics/losses.py", {"xgboost", "network", "chain"}),
    ],
)
def test_an_edit_changes_only_the_keys_of_steps_that_run_that_code(edited, changed):
    shutil.copytree(ROOT / "tasks/outfold_tasks", "outfold_tasks")
    before = keys()
    with Path("outfold_tasks", edited).open("a") as file:
        file.write("# an edit\n")
    assert {name for name, key in keys().items() if key != before[name]} == changed


def test_arguments_and_inputs_count_but_not_a_steps_share_of_the_time():
    def key(request, digest="a"):
        return Step(request, "", {"data": Artifact(Path(), digest)}).key

    request = Train(ModelSpec(), MetricSpec("mae"), 0, 0, timed=True, seconds=1)
    assert key(request) == key(replace(request, seconds=2))
    others = replace(request, fold=1), replace(request, timed=False)
    assert len({key(request), key(request, "b"), *map(key, others)}) == 4
