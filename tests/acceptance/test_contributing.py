"""The worked examples of docs/contributing.md, added to a copy of the source."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import ENVIRONMENT, ROOT

SCRIPT = """
import numpy as np, pandas as pd, outfold
from outfold_tasks.bandits.environments import ENVIRONMENTS
from outfold_tasks.bandits.records import PackedArms, Replicate
from outfold_tasks.bandits.simulation import replicate
from outfold_tasks.records import pack

rng = np.random.default_rng(0)
rows = pd.DataFrame({"x": rng.random(400)}).eval("y = 1 + 9 * x")
models = [{"name": "flat", "learner": "constant"}, {"name": "trees", "rounds": 60}]
result = outfold.ensemble(rows, "y", metric="mape", models=models, folds=2, chains=2, quiet=True)
errors = abs(result.oof.flat / rows.y - 1)
assert np.isclose(result.leaderboard.mape["flat"], errors.mean()) and errors.mean() > 0.3
assert (abs(result.predict(rows) / rows.y - 1)).mean() < 0.05

rows = rows.assign(t=np.arange(400), y=rows.y + 50 * (np.arange(400) // 20 == 9))
gapped, plain = (
    outfold.ensemble(rows, "y", metric="rmse", time="t", folds=3, fold_rule=rule, models=models[1:])
    for rule in ("gap", "auto")
)
assert gapped.oof.trees[200:300].max() < 12 < 30 < plain.oof.trees[200:300].max()

holes = pd.DataFrame(np.where(rng.random((400, 12)) < 0.5, np.nan, 1.0)).add_prefix("c")
holes["y"] = (holes.isna().sum(axis=1) > 6) + 1.0
stump = [{"rounds": 1, "params": {"max_depth": 1, "eta": 1, "lambda": 0}}]
counted = outfold.ensemble(holes, "y", metric="rmse", models=stump, folds=2, quiet=True)
assert np.allclose(outfold.load(counted.export("m.outfold")).predict(holes), holes.y, atol=0.01)

guesses = pd.DataFrame({"a": rows.x, "y": rows.x.clip(upper=0.8)})
capped = outfold.blend(guesses, "y", method="equal", quiet=True)
assert capped.held_out_mae == 0
assert outfold.load(capped.export("m.outfold")).predict({"a": 5.0}) == 0.8

arms = PackedArms(pack(ENVIRONMENTS["steady"](np.array([0.2, 0.9]))), 1)
batch = replicate(Replicate("steady", "cautious", {"z": 0}, 100, 1, True, 0, 0, 8), arms)
assert batch.pulls.tolist() == [8, 8 * 99]
"""


def test_the_examples_work():
    package = shutil.copytree(ROOT / "tasks/outfold_tasks", Path("source/outfold_tasks"))
    shutil.copytree(ROOT / "orchestrator/outfold", "source/outfold")
    page = (ROOT / "docs/contributing.md").read_text()
    examples = re.findall(r"```py\n# (\S+)\n# (.*?)\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 7
    for name, entry, code in examples:
        path = (package.parent if name.startswith("outfold/") else package) / name
        path.write_text(code)
        registry = path.with_name("__init__.py")
        registry.write_text(registry.read_text().replace("    }\n", f"{entry}}}\n"))
    environment = ENVIRONMENT | {"PYTHONPATH": str(package.parent.resolve())}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
