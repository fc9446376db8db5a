"""`outfold score`: false alarms of drift, drift that is found, intervals that cover, and speed."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

import outfold
from common import OUTFOLD, figure, in_turn, run_parts, timed

FEW, MANY = 200, 1_000_000  # rows of a file
TRAININGS, FILES = 12, 20  # of each table; and small files for each training
MODELS = [{"rounds": 30, "params": {"max_depth": 3}}]
QUICK = {"models": MODELS, "chains": 1, "jobs": 1, "quiet": True}
WORDS = np.array(["".join(letters) for letters in product("bcdfg", "aeiou", "lmnr", "aeiou")])


def customers(rng, rows):
    """Normal, skewed, discrete and gappy numbers; a few levels, and thousands."""
    table = pd.DataFrame(
        {
            "tenure": rng.normal(size=rows),
            "spend": rng.lognormal(3, 1.5, rows),
            "calls": rng.poisson(0.5, rows),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 90, rows)),
            "plan": pd.Categorical.from_codes(
                rng.choice(4, rows, p=[0.6, 0.3, 0.09, 0.01]), list("abcd")
            ),
            "town": pd.Categorical.from_codes(
                rng.zipf(1.3, rows) % 3000, [f"town {n}" for n in range(3000)]
            ),
        }
    )
    margin = table.tenure + 0.5 * table.calls - (table.plan == "a") - 0.7
    return table.assign(y=(rng.logistic(size=rows) < margin).astype(int))


def tickets(rng, rows, start=0):
    """Ids and dates go on from `start`, as those of new rows do."""
    words = rng.zipf(1.5, (rows, 8)) % len(WORDS)
    lengths = rng.integers(4, 9, rows)
    return customers(rng, rows).assign(
        id=np.arange(rows) + 10_000 * start,
        reference=[f"T-{start}-{number}" for number in range(rows)],
        opened=pd.Timestamp("2024-01-01")
        + pd.to_timedelta(rng.integers(0, 30 if start else 365, rows) + start, "D"),
        born=pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 18_000, rows), "D"),
        note=[" ".join(row[:length]) for row, length in zip(WORDS[words], lengths, strict=True)],
    )


def wide(rng, rows):
    table = pd.DataFrame(rng.standard_normal((100, rows), np.float32).T).add_prefix("x")
    return table.assign(y=table.x0 + table.x1 * table.x2 + rng.normal(size=rows))


def visits(rng, rows):
    """Ten rows of each patient, who has a height and a level of the target."""
    patient = np.arange(rows) // 10
    height, level = rng.normal(size=(2, rows // 10))[:, patient]
    dose = rng.normal(size=rows)
    y = height + level + dose + rng.normal(size=rows)
    return pd.DataFrame({"patient": patient, "height": height, "dose": dose, "y": y})


def sales(rng, rows, start=0):
    """The rows of a day share its weather, and a shock to the target."""
    days = 40 if start else 200
    day = rng.integers(0, days, rows)
    weather, shock = rng.normal(size=(2, days))[:, day]
    price = rng.normal(size=rows)
    y = weather - price + 0.5 * shock + rng.normal(size=rows)
    date = pd.Timestamp("2024-01-01") + pd.to_timedelta(day + start, "D")
    return pd.DataFrame({"date": date, "weather": weather, "price": price, "y": y})


@dataclass(frozen=True)
class Case:
    name: str
    draw: Callable[..., pd.DataFrame]
    rows: int  # of training
    options: dict = field(default_factory=dict)
    later: dict = field(default_factory=dict)  # how new rows are drawn
    large: int = TRAININGS  # how many of its models score the large file too

    def model(self, rng, folder, **options):
        options = QUICK | self.options | options
        return outfold.ensemble(self.draw(rng, self.rows), "y", out=folder, **options)

    def new(self, rng, rows):
        return self.draw(rng, rows, **self.later)


CASES = (
    Case("plain", customers, 3000),
    Case("small", customers, 100),
    Case("tickets", tickets, 1000, {"id": "id"}, large=3),
    Case("wide", wide, 500, large=3),
    Case("groups", visits, 1000, {"group": "patient"}),
    Case("time", sales, 2000, {"time": "date"}, {"start": 200}),
)
# A model that has fitted noise in the last days of training really does predict otherwise for later ones.
LATER = Case("later tickets", tickets, 1000, {"id": "id"}, {"start": 365}, large=3)


def alarms(case, seed, large, folder):
    """Of one model: whether each small file raises an alarm, and then the large one."""
    rng = np.random.default_rng(seed)
    model = case.model(rng, folder / f"{case.name}-{seed}")
    files = [case.new(rng, FEW).drop(columns="y") for _ in range(FILES)]
    files += [large] if seed < case.large else []
    return [bool(outfold.score(model, file).drifted) for file in files]


def false_alarms(options, folder):
    """percent of undrifted files with any alarm"""
    totals, large = [], folder / "large.parquet"
    for case in (*CASES, LATER):
        case.new(np.random.default_rng(TRAININGS), MANY).drop(columns="y").to_parquet(large)
        found = [alarms(case, seed, large, folder) for seed in range(TRAININGS)]
        few = [alarm for own in found for alarm in own[:FILES]]
        many = [alarm for own in found for alarm in own[FILES:]]
        most = None if case is LATER else 5
        figure(f"{case.name}: {len(few)} files of {FEW} rows", 100 * np.mean(few), most=most)
        figure(f"{case.name}: {len(many)} models on {MANY:,} rows", 100 * np.mean(many))
        totals += many if most else []
    figure(f"all {len(totals)} models on {MANY:,} rows", 100 * np.mean(totals), most=5)


def some(rng, column, share, value):
    return column.astype(object).mask(rng.random(len(column)) < share, value)


DRIFTS = {
    "tenure: up by half an sd": lambda rng, t: t.tenure + 0.5,
    "tenure: twice as spread": lambda rng, t: t.tenure * 2,
    "spend: in cents": lambda rng, t: t.spend * 100,
    "spend: 10% blank": lambda rng, t: t.spend.mask(rng.random(len(t)) < 0.1),
    "plan: 10% of a new level": lambda rng, t: some(rng, t.plan, 0.1, "e"),
    "plan: 25% move to one level": lambda rng, t: some(rng, t.plan, 0.25, "c"),
    "note: a common word is new": lambda rng, t: t.note.str.replace(WORDS[1], "new"),
}


def found_drift(options, folder):
    """percent of drifted files whose changed column is named"""
    rng, case = np.random.default_rng(0), LATER
    model = case.model(rng, folder / "run")
    for name, change in DRIFTS.items():
        column = name.partition(":")[0]
        for rows in (FEW, 10 * FEW):
            files = (case.new(rng, rows).drop(columns="y") for _ in range(FILES))
            files = (file.assign(**{column: change(rng, file)}) for file in files)
            found = [column in outfold.score(model, file).drifted for file in files]
            figure(f"{name}, {rows:,} rows", 100 * np.mean(found))


def coverage(options, folder):
    """percent of 95% intervals, each from a file of 500 rows, that hold the figure of a very large one"""
    weak = [{"rounds": 30, "params": {"max_depth": 1}}]
    for case in (case for case in CASES if case.name in ("plain", "groups", "time")):
        rng = np.random.default_rng(0)
        models = {
            "old": case.model(rng, folder / f"{case.name}-old", models=weak),
            "new": case.model(rng, folder / f"{case.name}-new"),
        }
        # Of many draws, as each has its own few days.
        truth = pd.concat(case.new(rng, 500) for _ in range(1000))
        true = outfold.score(models, truth, group="none", time="none").models["new"]
        cards = [outfold.score(models, case.new(rng, 500)).models["new"] for _ in range(200)]
        scores = [holds(card.interval, true.score) for card in cards]
        gains = [holds(card.champion.main.interval, true.champion.main.gain) for card in cards]
        figure(f"{case.name}: of the score", 100 * np.mean(scores), least=92)
        figure(f"{case.name}: of the gain over another model", 100 * np.mean(gains), least=92)


def holds(interval, value):
    return interval[0] <= value <= interval[1]


def against_predict(name, model, file):
    score, predict = in_turn(
        lambda: timed(*OUTFOLD, "score", model, file),
        lambda: timed(*OUTFOLD, "predict", model, file, "--out", file.with_name("predicted.csv")),
    )
    note = f"{score.seconds:.2f} s; memory {score.megabytes / predict.megabytes:.2f} times"
    figure(name, score.seconds / predict.seconds, most=1.2, note=note)


def speed(options, folder):
    """time over that of predict, on labelled CSV; a small model leaves scoring the largest share"""
    for name, target in (("diamonds", "price"), ("telco_churn", "Churn")):
        table, file = pd.read_parquet(options.data / f"{name}.parquet"), folder / "new.csv"
        outfold.ensemble(table[::2], target, out=folder / name, **QUICK)
        for rows in (1000, MANY):
            table[1::2].sample(rows, replace=True, random_state=0).to_csv(file, index=False)
            against_predict(f"{name}, {rows:,} rows", folder / name, file)


if __name__ == "__main__":
    warnings.simplefilter("ignore", outfold.OutfoldWarning)
    run_parts(__doc__, false_alarms, found_drift, coverage, speed)
