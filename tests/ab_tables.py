"""Files of A/B tests whose truth is known."""

import numpy as np
import pandas as pd


def counts(impressions, clicks, arms="ABCDEF", **more):
    columns = {"arm": list(arms)[: len(clicks)], "impressions": impressions, "clicks": clicks}
    return pd.DataFrame(columns | more)


def by_date(*days, arms="ABCDEF"):
    """Each day is its arms' impressions and clicks."""
    dates = pd.date_range("2026-03-01", periods=len(days)).strftime("%Y-%m-%d")
    tables = (counts(*day, arms, date=date) for date, day in zip(dates, days, strict=True))
    return pd.concat(tables, ignore_index=True)


def ramp():
    """B is a point worse on every day. Its share rises as the base rate does."""
    return by_date(*[([9000, 1000], [360, 30])] * 7, *[([5000, 5000], [500, 450])] * 7)


def visits(rates, users=600, seed=0, id_name="user_id"):
    """About five rows a user. Users differ in how often they click."""
    rng = np.random.default_rng(seed)
    arms, rates = rng.integers(0, len(rates), users), np.array(rates)
    chances = rng.beta(2 * rates[arms], 2 * (1 - rates[arms]))
    ids = rng.permutation(np.repeat(np.arange(users), rng.geometric(0.2, users)))
    clicked = (rng.random(len(ids)) < chances[ids]).astype(int)
    return pd.DataFrame({id_name: ids, "arm": np.array(list("ABC"))[arms[ids]], "y": clicked})
