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
