"""Print one peer's figures as JSON. Runs in an environment with obp, mabwiser and vowpalwabbit.

Usage: logs_peer.py obp LOG | mabwiser | vowpalwabbit
"""

import json
import sys
import time

import numpy as np
import pandas as pd

ARMS = FEATURES = 10


def obp(path):
    """Uniform and each single arm, with boosted trees cross-fitted on three folds."""
    from obp.ope import DoublyRobust, RegressionModel
    from sklearn.ensemble import HistGradientBoostingClassifier

    log = pd.read_parquet(path)
    arms, known = log.arm.max() + 1, {"action": log.arm.to_numpy(), "reward": log.click.to_numpy()}
    model = RegressionModel(HistGradientBoostingClassifier(random_state=0), n_actions=int(arms))
    rewards = model.fit_predict(log.filter(like="x").to_numpy(), n_folds=3, random_state=0, **known)
    known |= {"pscore": log.p.to_numpy(), "estimated_rewards_by_reg_model": rewards}
    started, values = time.perf_counter(), []
    for chances in (np.full(arms, 1 / arms), *np.eye(arms)):
        policy = np.broadcast_to(chances[None, :, None], rewards.shape)
        values.append(DoublyRobust().estimate_policy_value(action_dist=policy, **known))
        if len(values) == 1:
            started = time.perf_counter()
    # Only the uniform policy counts towards its time.
    return {"values": values, "extra_seconds": time.perf_counter() - started}


def game(rounds):
    rng = np.random.default_rng(0)
    contexts = rng.normal(size=(rounds, FEATURES))
    means = contexts @ rng.normal(size=(FEATURES, ARMS)) / FEATURES**0.5
    return contexts, means + rng.normal(size=(rounds, 1))


def mabwiser(rounds=3000):
    from mabwiser.mab import MAB, LearningPolicy

    contexts, rewards = game(rounds)
    bandit = MAB(list(range(ARMS)), LearningPolicy.LinUCB(alpha=1))
    bandit.fit(np.arange(ARMS), rewards.diagonal(), contexts[:ARMS])
    started = time.perf_counter()
    for context, outcomes in zip(contexts[:, None], rewards, strict=True):
        arm = bandit.predict(context)
        bandit.partial_fit([arm], [outcomes[arm]], context)
    return {"rate": rounds / (time.perf_counter() - started)}


def vowpalwabbit(rounds=300_000):
    """Its own loop in C++, from a file: --cbify plays labelled rows as a contextual bandit."""
    import tempfile

    from vowpalwabbit import Workspace

    contexts, rewards = game(rounds)
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        for context, best in zip(contexts.round(4).tolist(), rewards.argmax(1) + 1, strict=True):
            print(best, "|", *(f"{n}:{value}" for n, value in enumerate(context)), file=file)
        file.flush()
        started = time.perf_counter()
        Workspace(f"--cbify {ARMS} --epsilon 0.05 --quiet -d {file.name}").finish()
        return {"rate": rounds / (time.perf_counter() - started)}


if __name__ == "__main__":
    name, *words = sys.argv[1:]
    print(
        json.dumps({"obp": obp, "mabwiser": mabwiser, "vowpalwabbit": vowpalwabbit}[name](*words))
    )
