from importlib import import_module

from outfold_tasks import progress
from outfold_tasks.errors import Cancelled
from outfold_workers import running
from probes import Answer, Probe


def importing(request: Probe):
    return Answer(import_module(f"late_{request.number}").VALUE)


def run_importing(folder, monkeypatch, number, listener):
    (folder / f"late_{number}.py").write_text("VALUE = 7")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr("probes.importing", importing, raising=False)
    artifact, _ = running.run("probes:importing", {"number": number}, {}, folder / "out", listener)
    return artifact.read(Answer).value


def test_a_step_reports_its_start_and_each_late_import(tmp_path, monkeypatch):
    reports = []
    assert run_importing(tmp_path, monkeypatch, 1, reports.append) == 7
    progress.report("after the step")
    assert reports == [progress.RUNNING, ""]


def test_a_cancel_never_breaks_off_an_import(tmp_path, monkeypatch):
    def cancel_at_an_import(text):
        if not text:
            raise Cancelled("no longer wanted")

    assert run_importing(tmp_path, monkeypatch, 2, cancel_at_an_import) == 7
