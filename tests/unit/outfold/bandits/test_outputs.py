from pathlib import Path

import pytest

from outfold import InputError
from outfold.bandits.job import BanditJob
from outfold.bandits.outputs import check_outputs
from outfold.job_file import make_job
from outfold.runs.folder import default_path


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"raw": "raw.xlsx"}, r"with \.csv or \.parquet"),
        ({"plot": "figure"}, r"with \.pdf or"),
        ({"plot": "absent/figure.pdf"}, "a folder that exists"),
        ({"raw": "./clicks.csv"}, "own files"),
        ({"raw": "run/regret.csv"}, "own files"),
        ({"log_x": True}, "no effect without --plot"),
    ],
)
def test_a_file_that_cannot_be_written_is_refused_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        check_outputs(make_job(BanditJob, {"table": "clicks.csv"} | options), Path("run"))


def test_the_files_lie_beside_a_job_file_and_do_not_change_the_run_folder():
    Path("paper").mkdir()
    Path("paper/job.toml").write_text(
        "means = [0.1, 0.2]\nraw = 'a.csv'\nplot = 'a.pdf'\nlog_x = true"
    )
    job = make_job(BanditJob, {}, "paper/job.toml")
    assert (job.raw, job.plot) == (Path("paper/a.csv"), Path("paper/a.pdf"))
    assert default_path(job) == default_path(make_job(BanditJob, {"means": [0.1, 0.2]}))
