import pytest

from outfold.ensembles.jobs import EnsembleJob
from outfold.job_file import make_job
from outfold_tasks.errors import InputError


def test_two_spellings_of_one_key_are_refused(tmp_path):
    (config := tmp_path / "job.toml").write_text("time-limit = 5\ntime_limit = 50")
    with pytest.raises(InputError, match="both time-limit and time_limit"):
        make_job(EnsembleJob, {"train": "train.csv", "target": "y"}, config)
