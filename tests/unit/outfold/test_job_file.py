import pytest

from outfold.ensembles.jobs import EnsembleJob
from outfold.job_file import make_job
from outfold_tasks.errors import InputError

NEEDED = {"train": "train.csv", "target": "y"}
BROKER = "redis://127.0.0.1/0"


@pytest.fixture
def with_file(tmp_path):
    def make(text, **options):
        (config := tmp_path / "job.toml").write_text(text)
        return make_job(EnsembleJob, NEEDED | options, config)

    return make


def test_two_spellings_of_one_key_are_refused(with_file):
    with pytest.raises(InputError, match="both time-limit and time_limit"):
        with_file("time-limit = 5\ntime_limit = 50")


def test_local_processes_and_a_broker_are_refused_together(with_file):
    with pytest.raises(InputError, match="--jobs has no effect with --broker"):
        with_file("", jobs=2, broker=BROKER)
    with pytest.raises(InputError, match="--jobs has no effect with --broker"):
        with_file(f"jobs = 2\nbroker = '{BROKER}'")


def test_an_option_moves_a_job_files_job_to_or_from_a_cluster(with_file):
    local = with_file(f"broker = '{BROKER}'\nstore = 'shared'", jobs=2)
    assert (local.jobs, local.broker, local.store) == (2, None, None)
    remote = with_file("jobs = 2", broker=BROKER)
    assert (remote.jobs, remote.broker) == (None, BROKER)


def test_keys_and_options_count_as_given_but_defaults_and_empty_values_do_not(with_file):
    job = with_file("chains = 8", seed=0, drop=[], quiet=False, id=None)
    given = {name for name in EnsembleJob.model_fields if job.was_given(name)}
    assert given == {"train", "target", "chains", "seed"}


def test_what_a_run_saved_is_never_refused():
    job = make_job(EnsembleJob, {}, saved=NEEDED | {"jobs": 2, "broker": BROKER})
    assert (job.target, job.was_given("target")) == ("y", False)
