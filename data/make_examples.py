"""Writes the small files that the manual's examples use. It needs scikit-learn."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

HERE = Path(__file__).parent
rng, rows = np.random.default_rng(0), 4000

age, power = rng.integers(18, 80, rows), rng.integers(4, 13, rows)
area, years = rng.choice(["city", "town", "rural"], rows), rng.integers(1, 13, rows) / 12
rate = 0.15 * (1 + 3 * np.exp((18 - age) / 8)) * np.where(area == "city", 2, 1) * power / 5
policies = {"age": age, "power": power, "area": area, "years": years.round(2)}
pd.DataFrame(policies | {"claims": rng.poisson(rate * years)}).to_csv(
    HERE / "policies.csv", index=False
)

device, offer = rng.choice(["phone", "laptop"], rows), rng.choice(["app", "bundle", "sale"], rows)
suits = offer == np.where(device == "phone", "app", "bundle")
clicks = rng.random(rows) < np.where(suits, 0.3, np.where(offer == "sale", 0.17, 0.08))
log = {"device": device, "offer": offer, "p": 0.3333, "click": clicks.astype(int)}
pd.DataFrame(log).to_csv(HERE / "log.csv", index=False)

stones = pd.read_parquet(HERE / "diamonds.parquet").sample(2000, random_state=0)
features, folds = (
    pd.get_dummies(stones.drop(columns="price")),
    KFold(5, shuffle=True, random_state=0),
)
models = {
    "boosting": HistGradientBoostingRegressor(random_state=0),
    "forest": RandomForestRegressor(random_state=0),
    "neighbours": KNeighborsRegressor(),
}
oof = {name: cross_val_predict(it, features, stones.price, cv=folds) for name, it in models.items()}
stones[["price"]].assign(**oof).round().astype(int).to_csv(HERE / "oof.csv", index=False)
stones.drop(columns="price")[:2].to_csv(HERE / "new_diamonds.csv", index=False)


def subscribers(first, count, rival=0.0):
    """`rival` adds to the log-odds that a customer on fibre leaves."""
    months, calls = rng.integers(1, 73, count), rng.poisson(0.8, count)
    contract = rng.choice(["monthly", "yearly"], count, p=[0.6, 0.4])
    line = rng.choice(["fibre", "dsl"], count)
    bill = (np.where(line == "fibre", 60, 35) * rng.lognormal(0, 0.2, count)).round(2)
    odds = 1.5 * (contract == "monthly") - months / 30 + 0.5 * calls + bill / 40 - 2.8
    leaves = rng.logistic(size=count) < odds + rival * (line == "fibre")
    columns = {"months": months, "contract": contract, "line": line, "bill": bill, "calls": calls}
    ids = pd.RangeIndex(first, first + count, name="id")
    return pd.DataFrame(columns | {"churn": np.where(leaves, "yes", "no")}, ids)


CHURN = HERE / "churn"
subscribers(0, 2000).to_csv(CHURN / "january.csv")
subscribers(2000, 600).to_csv(CHURN / "march.csv")
may = subscribers(3000, 600).drop(columns="churn")
may["bill"] = (100 * may.bill).round().astype(int)
may["calls"] = may.calls.astype("Int64").mask(rng.random(len(may)) < 0.2)
may.to_csv(CHURN / "may.csv")
subscribers(4000, 1500, rival=1.5).to_csv(CHURN / "september.csv")
subscribers(6000, 600, rival=1.5).to_csv(CHURN / "november.csv")
