"""Start-up, the report, and every job through every interface at three sizes."""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from common import OUTFOLD, figure, job, median_of, run_parts, scratch, timed
from harness import Lab
from logs import simulated_log

IMPORTS = sys.executable, "-c", "import numpy, pandas, scipy.optimize, numba, xgboost"
# scikit-learn is not one of Outfold's dependencies, and with it XGBoost's import takes far longer.
BARE_IMPORTS = *IMPORTS[:2], f"import sys; sys.modules['sklearn'] = None; {IMPORTS[2]}"
SMALL_BANDIT = "bandit", "--means", "0.9,0.8", "--horizon", 1000


def made_up(rows):
    """A table that nothing was tuned to: numbers, a date, and categories of 5 and 200 levels."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(rows, 9)).round(4)).add_prefix("x")
    shop, day = rng.integers(200, size=rows), rng.integers(900, size=rows)
    frame["shop"], frame["kind"] = [f"s{n}" for n in shop], rng.choice(list("abcde"), rows)
    frame["day"] = np.datetime64("2022-01-01") + day
    signal = frame.x0 * frame.x1 / 4 + np.sin(day / 58) / 3 + rng.normal(0, 0.3, 200)[shop]
    return frame.assign(y=np.exp(5 + signal + rng.normal(0, 0.4, rows)).round(2))


def small_jobs(options, folder):
    """in units of importing numpy, pandas, scipy.optimize, numba and xgboost"""
    made_up(500).to_csv(folder / "small.csv", index=False)
    ensemble = "ensemble", folder / "small.csv", "--target", "y"
    unit = median_of(5, lambda: timed(*BARE_IMPORTS))
    figure("seconds in a unit", unit)
    figure("--help", median_of(5, lambda: timed(*OUTFOLD, "--help")) / unit, most=0.4)
    warm = median_of(5, lambda: job(*SMALL_BANDIT))
    figure("two arms, 1,000 rounds", warm / unit, most=3, note=f"{warm:.2f} s")
    figure("the default ensemble on 500 rows", median_of(3, lambda: job(*ensemble)) / unit, most=6)
    california = "ensemble", options.data / "california.csv", "--target", "median_house_value"
    figure("seconds for the default ensemble on 20,640 rows", job(*california)[0].seconds, most=35)
    cold = job(*SMALL_BANDIT, NUMBA_CACHE_DIR=str(folder / "numba"))[0].seconds
    figure("seconds compiling, on the first bandit job", cold - warm, most=20)


def report(options, folder):
    """`outfold report`, start-up included"""
    timed(
        *OUTFOLD,
        "blend",
        options.data / "allstate_oof_53.parquet",
        "--target",
        "loss",
        "--out",
        folder / "a",
    )
    timed(
        *OUTFOLD,
        "bandit",
        "--means",
        ",".join(map(str, np.linspace(0.1, 0.3, 100))),
        "--replications",
        50,
        "--out",
        folder / "b",
    )
    for run, name in (("a", "53 models"), ("b", "100 arms")):
        seconds = median_of(3, lambda run=run: timed(*OUTFOLD, "report", folder / run))
        figure(
            f"seconds, {name}",
            seconds,
            most=1.5,
            note=f"{(folder / run / 'report.html').stat().st_size / 1e3:.0f} kB",
        )


@dataclass(frozen=True)
class Call:
    """One piece of work, as a command and as Python. OUT stands for a fresh path."""

    name: str
    words: list
    code: str
    queued: bool = True  # whether it can use a cluster


def job_call(name, kind, path=None, **settings):
    source, given = [str(path)] if path else [], settings | {"out": "OUT"}
    words = [word for key, value in given.items() for word in (f"--{key}", value)]
    return Call(name, [kind, *source, *words], f"outfold.{kind}(*{source}, **{given})")


def training_calls(folder, scale):
    rng, frame = np.random.default_rng(2), made_up(rows := 500 * scale)
    years = rng.uniform(0.1, 1, rows)
    for name, columns, settings in (
        ("amounts", {}, {}),
        ("three classes", {"y": pd.qcut(frame.y, 3, ["a", "b", "c"])}, {}),
        (
            "counts with ranges",
            {"y": rng.poisson(frame.y / 400 * years), "years": years},
            {"exposure": "years", "interval": 0.9},
        ),
    ):
        frame.assign(**columns).to_csv(path := folder / f"{name}.csv", index=False)
        yield job_call(f"ensemble, {name}, {rows:,} rows", "ensemble", path, target="y", **settings)


def blend_calls(folder, scale):
    rng, rows = np.random.default_rng(2), 5000 * scale
    frame = pd.DataFrame(rng.lognormal(size=(rows, 1)) * rng.lognormal(0, 0.3, (rows, 21)))
    frame.add_prefix("m").to_parquet(path := folder / "oof.parquet")
    yield job_call(f"blend, {rows:,} x 20", "blend", path, target="m0")


def bandit_calls(folder, scale):
    count, rows = 200 * scale, 5000 * scale
    means = "0.02,0.03,0.025,0.04"
    yield job_call(f"bandit, {count:,} replications", "bandit", means=means, replications=count)
    simulated_log(rows, 5)[0].to_csv(path := folder / "log.csv", index=False)
    roles = {"arm": "arm", "reward": "click"}
    name = f"evaluate, {rows:,} rows"
    yield job_call(name, "evaluate", path, propensity="p", context="x*", **roles)
    words = ["allocate", "--events", path, "--arm", "arm", "--reward", "click"]
    code = f"outfold.allocate(events={str(path)!r}, **{roles})"
    yield Call(f"allocate, {rows:,} events", words, code, queued=False)


def predict_calls(folder, scale):
    if not (run := folder / "run").exists():
        made_up(5000).to_csv(folder / "train.csv", index=False)
        timed(*OUTFOLD, "ensemble", folder / "train.csv", "--target", "y", "--out", run)
    for name, method, options, rows in (
        ("predict", "predict", [], 2000 * scale),
        ("predict --explain", "explain", ["--explain"], 20 * scale),
    ):
        made_up(rows).to_csv(path := folder / "new.csv", index=False)
        words = ["predict", run, path, "--out", "OUT.csv", *options]
        code = f"outfold.load({str(run)!r}).{method}({str(path)!r})"
        yield Call(f"{name}, {rows:,} rows", words, code, queued=False)


def both_ways(call, **environment):
    for command in (
        [*OUTFOLD, *call.words],
        [sys.executable, "-c", f"import outfold; {call.code}"],
    ):
        with scratch() as out:
            words = (str(word).replace("OUT", str(out / "out")) for word in command)
            yield timed(*words, **environment)


def matrix(options, folder):
    """seconds and peak MB of the submitting process and its children; Celery's workers are running"""
    ways = "CLI", "Python", "CLI, Celery", "Python, Celery"
    print(" " * 44 + "".join(f"{name:>18}" for name in ways))
    with Lab(folder) as lab:
        lab.start_redis()
        for calls in (training_calls, blend_calls, bandit_calls, predict_calls):
            worker = lab.start_worker(slots=2)
            for call in (call for scale in (1, 10, 100) for call in calls(folder, scale)):
                cells = list(both_ways(call))
                if call.queued:
                    cells += both_ways(call, OUTFOLD_BROKER=lab.url)
                spans = "".join(f"{cell.seconds:9.1f} s{cell.megabytes:7.0f}" for cell in cells)
                print(f"{call.name:44}{spans}", flush=True)
            worker.popen.terminate()
            worker.finish()


if __name__ == "__main__":
    run_parts(__doc__, small_jobs, report, matrix)
