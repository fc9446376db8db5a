import time

import numpy as np
import pytest

import probes
from harness import TESTS, wait_for
from outfold_tasks import catalog
from outfold_workers import artifacts
from outfold_workers.executor import Step
from outfold_workers.local import LocalPool, dismiss_lingering

TIMEOUT = 1.0


@pytest.fixture
def pool(tmp_path, monkeypatch):
    """With one step submitted to a process that takes longer than the timeout to start."""
    monkeypatch.setitem(catalog.STEPS, "probe", probes.STEP)
    monkeypatch.setenv("PYTHONPATH", f"{TESTS}:{tmp_path}")
    (tmp_path / "slow_start.py").write_text(f"import time\ntime.sleep({TIMEOUT})")
    dismiss_lingering()
    pool = LocalPool(tmp_path, 1, TIMEOUT, ["slow_start"])
    data = artifacts.write(probes.Load(np.ones(1)), tmp_path)
    pool.step = Step(probes.Probe(0), "probe", {"data": data})
    pool.submit(pool.step)
    yield pool
    pool.close()
    dismiss_lingering()


def test_the_start_of_a_process_does_not_count_against_its_step(pool):
    assert [event.kind for event in wait_for(lambda: pool.wait(0.1))] == ["done"]


def test_a_finished_step_does_not_time_out_while_the_orchestrator_is_busy(pool, tmp_path):
    wait_for((tmp_path / pool.step.key).exists)
    time.sleep(1.5 * TIMEOUT)
    assert [event.kind for event in pool.wait(5)] == ["done"]


@pytest.mark.parametrize(("trouble", "processes"), [("", 1), ("hang", 2)])
def test_a_step_that_is_given_up_costs_its_process_only_if_it_does_not_answer(
    pool, tmp_path, monkeypatch, trouble, processes
):
    monkeypatch.setattr("outfold_workers.local.CANCELLING_SECONDS", 0.1 if trouble else 60)
    wait_for(lambda: pool.wait(0.1))
    journal = tmp_path / "journal"
    endless = probes.Probe(1, trouble=trouble, journal=str(journal), held=True)
    pool.submit(Step(endless, "endless", pool.step.inputs))
    wait_for(lambda: journal.exists() and journal.read_text())
    pool.abandon()
    pool.submit(Step(probes.Probe(2, 0.1, journal=str(journal)), "next", pool.step.inputs))
    assert [event.kind for event in wait_for(lambda: pool.wait(0.1))] == ["done"]
    lines = [line.split() for line in journal.read_text().splitlines()]
    assert [line[:2] for line in lines] == [["start", "1"], ["start", "2"], ["end", "2"]]
    assert len({line[2] for line in lines}) == processes
