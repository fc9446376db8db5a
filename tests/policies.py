"""Motor policies with every kind of target."""

import numpy as np
import pandas as pd

SMALL = {"folds": 3, "chains": 4, "quiet": True}
HALVES = SMALL | {"folds": 2}  # for the default models, which then train in half the time
TREES = [{"rounds": 25, "params": {"max_depth": 2}}]


def policies(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"id": np.arange(rows), "age": rng.normal(size=rows), "car": rng.normal(size=rows)}
    )
    frame["region"], frame["years"] = rng.choice(list("nsew"), rows), rng.uniform(0.05, 1, rows)
    frame["rate"] = np.exp(-1 + 0.7 * frame.age + 0.5 * (frame.region == "n"))
    frame["claims"] = rng.poisson(frame.rate * frame.years)
    frame["cost"] = rng.gamma(2 * frame.claims + 1e-12, 400).round(2)
    frame["size"] = 1000 * frame.rate * rng.gamma(2, 0.5, rows)
    frame["churn"] = np.where(rng.random(rows) < frame.rate / (1 + frame.rate), "Yes", "No")
    frame["tier"] = pd.cut(
        frame.age + rng.normal(0, 0.5, rows), [-9, -0.5, 1, 9], labels=["low", "mid", "high"]
    ).astype(str)
    return frame


def only(frame, *names):
    return frame[["age", "car", "region", *names]]


def notes_of(result):
    return " ".join(result.summary["notes"])
