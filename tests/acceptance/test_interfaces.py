import os
import pickle
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from sklearn.utils.estimator_checks import check_estimator

from harness import ENVIRONMENT, OUTFOLD, ROOT
from harness import outfold as cli
from outfold import api
from outfold.bandits.job import BanditJob
from outfold.cli.parser import COMMANDS, parse
from outfold.ensembles.jobs import BlendJob, EnsembleJob
from outfold.evaluations.job import EvaluateJob
from outfold.job_file import make_job
from outfold.sklearn import OutfoldClassifier, OutfoldRegressor

DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_python_examples_run_in_a_script_with_no_main_guard():
    Path("data").symlink_to(ROOT / "data")
    Path("tasks.py").write_text("raise SystemExit('a user\\'s own tasks.py was imported')")
    examples = [block for page in DOCS for block in blocks(page, "python")]
    assert len(examples) >= 4
    Path("script.py").write_text("\n".join(examples))
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, env=ENVIRONMENT
    )
    assert done.returncode == 0, done.stderr


def test_the_commands_and_job_files_in_the_docs_are_valid():
    text = "\n".join(block for page in DOCS for block in blocks(page, "sh")).replace("\\\n", " ")
    commands = re.findall(r"^outfold (.*)", text, re.MULTILINE)
    commands += re.findall(r"^\$ outfold (.*)", "".join(map(Path.read_text, DOCS)), re.MULTILINE)
    commands += [example.partition("outfold ")[2] for _, example in COMMANDS.values()]
    assert {
        parse(shlex.split(line, comments=True))["command"] for line in commands
    } == COMMANDS.keys()
    for block in (block for page in DOCS for block in blocks(page, "toml")):
        Path("job.toml").write_text(block)
        assert make_job(BanditJob if "policy" in block else EnsembleJob, {}, "job.toml")
    assert make_job(EnsembleJob, {}, ROOT / "data/diamonds.toml").train.exists()
    assert make_job(BanditJob, {"batch": 7}, ROOT / "data/clicks.toml").batch == 7


@pytest.mark.parametrize(
    ("job", "options", "named"),
    [
        (EnsembleJob, api.EnsembleOptions, {"train", "target"}),
        (BlendJob, api.BlendOptions, {"oof", "target"}),
        (BanditJob, api.BanditOptions, {"means"}),
        (EvaluateJob, api.EvaluateOptions, {"log"}),
    ],
)
def test_the_api_and_the_reference_have_every_option(job, options, named):
    fields = job.model_fields.keys() - {"refit_columns", "refit_repeated"}  # only `refit` sets them
    assert options.__annotations__.keys() - {"config"} | named == fields
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in fields if f"`{name}`" not in reference] == []


def test_help_has_an_example_and_loads_no_numerical_library():
    assert "example:\n  outfold blend" in cli("blend", "--help").stdout
    assert re.fullmatch(r"outfold \d+\.\d+\.\d+\n", cli("--version").stdout)
    assert "numpy" not in cli("--help", PYTHONPROFILEIMPORTTIME="1").stderr


def test_a_terminal_gets_bars_and_a_pipe_gets_plain_lines(job):
    assert "\x1b" not in cli(*job).stderr
    screen, terminal = pty.openpty()
    command = [*OUTFOLD, *map(str, job), "--seed", "1"]
    shown = b""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=ENVIRONMENT | {"TERM": "xterm"}
    ):
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert re.search(r"train .*━.*%", shown.decode())


@pytest.mark.usefixtures("_short_chains")
@pytest.mark.parametrize("kind", [OutfoldRegressor, OutfoldClassifier])
def test_the_estimators_pass_scikit_learns_checks(kind):
    models = [{"rounds": 20, "params": {"max_depth": [2, 3]}}]
    results = check_estimator(kind(folds=2, chains=1, models=models), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_regressor_takes_text_and_dates_and_can_be_pickled(claims, quick):
    x = claims.drop(columns=["id", "loss"])
    regressor = OutfoldRegressor(folds=3, models=quick["models"]).fit(x, claims.loss)
    assert pickle.loads(pickle.dumps(regressor)).score(x, claims.loss) > 0.6
    assert not list(Path().iterdir())
