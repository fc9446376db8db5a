import sys

from outfold.runs.preloading import finish_imports, start_import


def test_a_background_import_can_be_waited_for(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text("import time\ntime.sleep(0.3)\nDONE = True\n")
    monkeypatch.syspath_prepend(tmp_path)
    start_import("slow_to_import")
    finish_imports()
    assert sys.modules["slow_to_import"].DONE
