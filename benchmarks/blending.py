"""Blend weights beside AutoGluon's greedy selection, HiGHS, NUTS and a NumPy walk, on one core."""

from common import ROOT, figure, in_turn, job, median_of, run_parts, timed  # isort: skip

from outfold_workers.process import claim_process

claim_process()

import json
import time

import numpy as np
import pandas as pd
from scipy.optimize import linprog

import outfold
from outfold_tasks.blending.absolute import walk
from outfold_tasks.blending.absolute.deviations import Deviations
from outfold_tasks.blending.absolute.screening import Screen
from outfold_tasks.blending.diagnostics import diagnose
from outfold_tasks.blending.methods import METHODS
from outfold_tasks.blending.records import Problem
from outfold_tasks.blending.solver import solver_for
from outfold_tasks.metrics.base import Observed
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.records import unpack
from tables import TABLES, split


def solver(problem):
    observed = Observed(problem.target, np.ones(problem.rows))
    return solver_for(Problem(MetricSpec("mae"), problem.predictions, observed))


def allstate(options):
    frame = pd.read_parquet(options.data / "allstate_oof_53.parquet")
    predictions = np.ascontiguousarray(frame.drop(columns=["id", "loss"]), float)
    return Deviations(predictions, frame.loss.to_numpy(float))


def highs(problem, name):
    """The least MAE, as the value of the whole dual LP."""
    x, level = problem.predictions.T, np.full((problem.models, 1), float(name == "simplex"))
    rows, zeros = np.hstack([x, level]), np.zeros(problem.models)
    rules = {"A_eq": rows, "b_eq": zeros} if name == "free" else {"A_ub": rows, "b_ub": zeros}
    bounds = [(-1, 1)] * problem.rows + [(None, None) if name == "simplex" else (0, 0)]
    found = linprog(-np.append(problem.target, 1), bounds=bounds, **rules)
    assert found.success
    return -found.fun / problem.rows


def optima(options, folder):
    """the exact optima of 188,317 x 53"""
    problem, path = allstate(options), options.data / "allstate_oof_53.parquet"
    seconds = {}
    for name in ("simplex", "nonnegative", "free"):
        found, started = METHODS[name](solver(problem), None), time.perf_counter()
        least, theirs = highs(problem, name), time.perf_counter() - started
        seconds[name] = median_of(5, lambda name=name: METHODS[name](solver(problem), None))
        note = f"{seconds[name]:.3f} s; HiGHS {theirs:.0f} s"
        distance = abs(problem.loss(found.weights) / least - 1)
        figure(f"{name}, relative distance from HiGHS", distance, most=1e-7, note=note)
    script = ROOT / "benchmarks" / "greedy_peer.py"
    peer = json.loads(timed(options.peers, script, path, cores=1).output)
    note = f"EnsembleSelection: {peer['seconds']:.2f} s, MAE {peer['mae']:.5f}"
    figure(
        "nonnegative's speed over greedy's", peer["seconds"] / seconds["nonnegative"], 6, note=note
    )


def gain_on_other_rows(problem, rows, samples, folder):
    """Mean unseen MAE of greedy's weights, and how far below it the picked weights come."""
    scores = []
    for sample in range(samples):
        order = np.random.default_rng(sample).permutation(problem.rows)
        fit = problem.take(order[:rows])
        unseen = problem.take(order[max(rows, problem.rows // 2) :])
        result = outfold.blend(fit.predictions, fit.target, out=folder / "run", quiet=True)
        weights = result.weights.reindex([f"x{n}" for n in range(fit.models)], fill_value=0)
        scores.append([unseen.loss(solver(fit).greedy), unseen.loss(weights.to_numpy())])
    base, picked = np.mean(scores, axis=0)
    return base, base - picked


def unseen(options, folder):
    """MAE below greedy selection's, on rows that neither saw"""
    problem = allstate(options)
    for rows, samples, least in ((1000, 30, 0), (10_000, 12, 0.8), (94_000, 4, 1.5)):
        gain = gain_on_other_rows(problem, rows, samples, folder)[1]
        figure(f"Allstate, fitted on {rows:,} rows ({samples} samples)", gain, least)


def other_tables(options, folder):
    """the same, in % of MAE, on the default portfolio's predictions for other tables"""
    for table in (table for table in TABLES if not table.tuned_on):
        train, _ = split(table, options.data, folder)
        result = outfold.ensemble(train, table.target, out=folder / table.name, quiet=True)
        predictions = np.ascontiguousarray(result.oof[result.weights.index])
        problem = Deviations(predictions, result.oof[table.target].to_numpy(float))
        for rows in sorted({min(1000, problem.rows // 2), problem.rows // 2}):
            base, gain = gain_on_other_rows(problem, rows, 8, folder)
            figure(f"{table.name}, fitted on {rows:,} rows", 100 * gain / base)


def nuts_rate(options, folder):
    """On Outfold's own posterior. It is given our whitening for nothing, and compiling is not timed."""
    problem = allstate(options)
    shared = unpack(Screen, solver(problem).chain_target(None).detail)
    posterior = shared.posterior
    np.savez(
        folder / "posterior.npz",
        rows=problem.predictions @ shared.basis / posterior.scale,
        residuals=problem.residuals(shared.mean) / posterior.scale,
        stretch=posterior.prior_root @ shared.basis,
        offset=posterior.prior_root @ (shared.mean - posterior.centre),
    )
    script = ROOT / "benchmarks" / "nuts_peer.py"
    seconds = float(timed(options.nuts, script, folder, cores=1).output)
    draws = shared.mean + np.load(folder / "draws.npy") @ shared.basis.T
    return min(diagnose(weight)[1] for weight in draws.transpose(2, 0, 1)) / seconds


def chains(options, folder):
    """the whole command, and its chains beside NumPyro's NUTS; medians of three"""
    words = "blend", options.data / "allstate_oof_53.parquet", "--target", "loss", "--id", "id"
    (timing,) = in_turn(lambda: job(*words)[0])
    figure("seconds, on two cores", timing.seconds, most=15, note=f"{timing.megabytes:.0f} MB")
    rates = []
    for seed in range(3):
        _, result = job(*words, "--seed", seed, cores=1)
        rates.append(
            (result["chains"]["min_ess"] / result["seconds"]["chains"], nuts_rate(options, folder))
        )
    ours, theirs = np.median(rates, axis=0)
    figure(
        "effective samples a second over NUTS's",
        ours / theirs,
        5,
        note=f"{ours:.0f} and {theirs:.1f}",
    )
    figure("largest R-hat", result["chains"]["max_rhat"], most=1.01)


def write_resampled(options, path, rows, models):
    """The real predictions, drawn again with a little noise."""
    real, rng = allstate(options), np.random.default_rng(0)
    index = rng.integers(real.rows, size=rows)
    columns = {
        f"m{n}": (real.predictions[index, n % 53] * rng.normal(1, 0.02, rows)).astype(np.float32)
        for n in range(models)
    }
    pd.DataFrame(columns | {"loss": real.target[index] + rng.normal(0, 50, rows)}).to_parquet(path)


def growth(options, folder):
    """time and memory as models grow"""
    for rows, models in ((200_000, 53), (200_000, 300)):
        write_resampled(options, folder / "a.parquet", rows, models)
        timing, result = job("blend", folder / "a.parquet", "--target", "loss")
        note = f"{timing.megabytes:.0f} MB, R-hat {result['chains']['max_rhat']:.3f}"
        figure(f"seconds for {rows:,} rows x {models} models", timing.seconds, note=note)


def numpy_walk(problem, length):
    """In single precision, as ours is, and with a model to a row, which is NumPy's faster way."""
    x, y = (
        np.ascontiguousarray(problem.predictions.T, np.float32),
        problem.target.astype(np.float32),
    )

    def loss(weights):
        return np.abs(weights.astype(np.float32) @ x - y).mean()

    rng, weights = np.random.default_rng(0), np.full(problem.models, 1 / problem.models)
    mae = loss(weights)
    for _ in range(length):
        proposal = np.maximum(weights + 0.005 * rng.standard_normal(problem.models), 0.01)
        proposed = loss(proposal)
        if np.log(rng.random()) < (mae - proposed) / 0.3:
            weights, mae = proposal, proposed


def walks(options, folder):
    """steps a second of the recipe's walk, set-up included, over a NumPy loop's"""
    whole = allstate(options)
    settings = {"step": 0.005, "floor": 0.01, "temperature": 0.3, "length": 1000}
    small = Deviations(np.ascontiguousarray(whole.predictions[:10_000, :4]), whole.target[:10_000])
    walk.sample(small, settings, np.random.default_rng(0))  # loads the compiled code
    for problem in (small, whole):
        ours = median_of(3, lambda p=problem: walk.sample(p, settings, np.random.default_rng(0)))
        theirs = median_of(3, lambda p=problem: numpy_walk(p, 1000))
        note = f"{1000 / ours:,.0f} and {1000 / theirs:,.0f}"
        figure(f"{problem.rows:,} x {problem.models}", theirs / ours, note=note)


if __name__ == "__main__":
    run_parts(__doc__, optima, unseen, other_tables, chains, growth, walks)
