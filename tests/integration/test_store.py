"""--store: data goes through a folder or S3, and Redis carries only messages."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow import fs

from harness import (
    PROBED,
    free_port,
    installed,
    mounted,
    outfold,
    outfold_in_process,
    read_json,
    wait_for,
)
from outfold_workers.stores.base import StoreError
from outfold_workers.stores.in_files import FileStore

LARGE = "--megabytes", 20, "--result-mb", 12, "--steps", 3, "--seconds", 0


def traffic(lab, direction):
    return lab.ask("info", "stats")[f"total_net_{direction}_bytes"] / 2**20


def left_in(files):
    return {entry.path for entry in files.get_file_info(fs.FileSelector("bucket", recursive=True))}


@pytest.fixture
def s3(lab, monkeypatch):
    """The environment for a real server on loopback, and its file system."""
    keys = {"accessKey": "test", "secretKey": "not-a-secret"}
    identity = {
        "name": "test",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    Path("s3.json").write_text(json.dumps({"identities": [identity]}))
    Path("weed").mkdir()
    parts = "master", "volume", "filer", "s3"
    ports = {f"-{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    settings = "-dir=weed -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.config=s3.json"
    settings += " -master.volumeSizeLimitMB=200 -master.telemetry=false -s3.port.iceberg=0"
    lab.start(
        installed("weed"), "server", *settings.split(), *(f"{k}={v}" for k, v in ports.items())
    )
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    files = fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True)

    def has_bucket():
        try:
            files.create_dir("bucket")
        except OSError:
            return False
        return True

    wait_for(has_bucket, 60)
    return environment, files


def test_s3_carries_the_data_and_is_left_empty(lab, s3):
    environment, files = s3
    environment |= {"OUTFOLD_STORE": "s3://bucket/team"}
    lab.start_redis("maxmemory 8mb").start_worker("bandit", 2, **environment)
    lab.start_probe(*LARGE, **environment).finish()
    assert read_json("run/result.json")["answers"] == [0.5, 1.5, 2.5]
    assert traffic(lab, "input") < 1
    assert left_in(files) <= {"bucket/team"}

    # A worker's upload that ends after its job has.
    with pytest.raises(StoreError, match="files are not in"):
        FileStore("s3://bucket/team", "0" * 16).put("late", Path("s3.json"), 60, lambda: None)
    assert left_in(files) <= {"bucket/team"}
    wrong = environment | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    assert "s3://bucket/team fails" in lab.start_probe(out="other", **wrong).finish(2)
    assert "cannot start" in lab.start_worker("bandit", wait=False, **wrong).finish(2)


def test_a_folder_gives_a_local_runs_bytes_and_is_left_empty(lab, job):
    lab.start_redis("maxmemory 8mb").start_worker()
    lab.start_probe(*LARGE, "--store", "store").finish()
    assert traffic(lab, "input") < 1
    outfold_in_process(*job, "--out", "a")
    outfold(*job, "--out", "b", "--broker", lab.url, OUTFOLD_STORE="store")
    assert Path("a/oof.parquet").read_bytes() == Path("b/oof.parquet").read_bytes()
    assert not list(Path("store").iterdir())


def test_resume_and_cancel_find_the_store_of_a_killed_job(lab):
    lab.start_redis().start_worker("bandit")
    for out in ("resumed", "cancelled"):
        lab.hold_probe(0, 1, "--store", "store", "--steps", 1, out=out).kill()
        lab.release()
        wait_for(lambda: not lab.leases())
    lab.start(*PROBED, "resume", "resumed").finish()
    assert len(lab.entries("start")) == 2
    assert len(list(Path("store").iterdir())) == 1
    outfold("cancel", "cancelled", OUTFOLD_BROKER=lab.url)
    assert not list(Path("store").iterdir())


@pytest.mark.usefixtures("_as_root")
def test_a_worker_that_cannot_see_the_folder_is_named_and_another_has_its_own_path(lab, tmp_path):
    for name in ("store", "mount"):
        Path(name).mkdir()
    blind = lab.start_redis().start_worker("bandit", inside=mounted(tmp_path / "store"))
    refusal = lab.start_probe("--store", "store").finish(2)
    assert f"bandit-{blind.pid}@" in refusal
    assert "cannot use the store" in refusal
    moved = "unshare", "--mount", "sh", "-c", 'mount --bind store mount && exec "$@"', "--"
    lab.start_worker("bandit", 1, "--store", "mount", inside=(*moved, *mounted(tmp_path / "store")))
    lab.start_probe("--store", "store", "--seconds", 0).finish()


@pytest.mark.parametrize(
    ("store", "cause"),
    [("s3://key:secret@bucket", "AWS_ACCESS_KEY_ID"), ("redis.conf/x", "Not a directory")],
)
def test_a_bad_store_is_refused(lab, store, cause):
    output = lab.start_redis().start_probe("--store", store).finish(2)
    assert cause in output
    assert "key:secret" not in output
    assert "Give --broker too" in lab.start_probe("--store", "x", local=True).finish(2)


def test_a_model_predicts_test_rows_on_the_worker_that_trained_it(lab, job, claims):
    rows = claims.sample(100_000, replace=True, random_state=0).assign(id=np.arange(100_000))
    rows.to_parquet("test.parquet")
    Path("quick.toml").write_text(
        "folds = 4\nchains = 2\n[[models]]\nrounds = 20\nparams.eta = 0.1"
    )
    lab.start_redis().start_workers(2, "train,mcmc", 2)

    def inputs_uploaded(out, *options):
        """Each upload ends with a rename."""
        lab.ask("config", "resetstat")
        outfold(*job, *options, "--out", out, "--broker", lab.url)
        uploads = lab.ask("info", "commandstats")["cmdstat_rename"]["calls"]
        return uploads - read_json(f"{out}/result.json")["steps"]["computed"]

    assert inputs_uploaded("b", "--test", "test.parquet") == inputs_uploaded("untested") + 1
    outfold_in_process(*job, "--test", "test.parquet", "--out", "a")
    found = [pd.read_csv(f"{run}/predictions.csv").loss for run in "ab"]
    assert np.allclose(*found, rtol=1e-6)
