import gc
import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from harness import Lab
from outfold_tasks.blending import SOLVERS
from outfold_workers.local import dismiss_lingering

os.environ.pop("OUTFOLD_BROKER", None)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

QUICK_MODELS = """
chains = 2
folds = 3
[[models]]
rounds = 15
params = { max_depth = [2, 4] }
"""


def pytest_collection_modifyitems(items):
    # The README's job is by far the longest test, and must not be left to run alone at the end.
    items.sort(key=lambda item: item.path.name != "test_manual.py")


def pytest_collection_finish():
    # Or the collector would walk every imported module again and again, above all while numba compiles.
    gc.freeze()
    gc.set_threshold(100_000)
    # As in a worker. On busy cores, a network trains several times slower with more threads.
    threadpool_limits(1)


def pytest_sessionfinish():
    dismiss_lingering()


@pytest.fixture
def lab(tmp_path):
    with Lab(tmp_path) as lab:
        yield lab


@pytest.fixture
def _as_root():
    if sys.platform != "linux" or os.geteuid():
        assert not os.environ.get("CI"), "CI must be able to make namespaces"
        pytest.skip("making namespaces needs Linux and root")


@pytest.fixture
def _short_chains(monkeypatch):
    """Chains start at their least length, and grow until they converge, as a few models' soon do."""
    for name in SOLVERS:
        monkeypatch.setattr(SOLVERS[name], "draws", 0)


@pytest.fixture
def claims():
    """Numbers, categories, a date, gaps, and a skewed target."""
    rng, rows = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "id": [f"{n:04d}" for n in rng.permutation(rows)],
            "age": rng.integers(18, 80, rows).astype(float),
            "value": rng.lognormal(8, 1, rows).round(2),
            "region": rng.choice(["NA", "None", "Zürich", "东京"], rows),
            "filed": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
        }
    )
    signal = frame.age / 40 + (frame.region == "NA") + np.log(frame.value) / 4
    frame["loss"] = (100 * np.exp(signal + rng.normal(0, 0.3, rows))).round(2)
    frame.loc[::17, "age"] = np.nan
    return frame


@pytest.fixture
def quick():
    """Options of the Python API for a small, fast ensemble."""
    models = [{"rounds": 15, "params": {"max_depth": [2, 4]}}]
    return {"models": models, "chains": 2, "folds": 3, "quiet": True, "jobs": 2}


@pytest.fixture
def job(tmp_path, claims):
    """The words of a small, fast ensemble command."""
    claims.to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "quick.toml").write_text(QUICK_MODELS)
    files = tmp_path / "train.csv", "--config", tmp_path / "quick.toml"
    return "ensemble", *files, "--target", "loss", "--id", "id"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    assert path, "These tests need Chromium on PATH. Run tests/run, which installs it."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 1200, "height": 900})
        browser.close()
