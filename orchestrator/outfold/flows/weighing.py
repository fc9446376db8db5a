"""chains -> pick: from out-of-fold predictions to weights. `ensemble` and `blend` both end here."""

from dataclasses import dataclass

import numpy as np

from outfold.inputs.rows import Rows
from outfold.jobs import BlendingJob
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Plan
from outfold.runs.session import Session
from outfold_tasks.blending import picking
from outfold_tasks.blending.diagnostics import diagnose
from outfold_tasks.blending.methods import NAMES
from outfold_tasks.blending.problem import Problem
from outfold_tasks.boosting.folds import NO_FOLD
from outfold_tasks.values import Array, Bundle, seed_for
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

MOST_FOLDS = 5
DRAWS = 4800  # in all chains together, at first
EXTENSIONS = 3  # each doubles the chains
MOST_RHAT, LEAST_ESS = 1.01, 400


@dataclass(frozen=True)
class Chains:
    draws: Array  # [chain, draw, model]
    maes: Array  # [chain, draw]
    best: Array
    summary: Bundle


@dataclass(frozen=True)
class Weighing:
    weights: dict[str, float]
    result: Bundle
    traces: list[list[float]]


def weigh(
    job: BlendingJob, session: Session, oof: dict[str, Array], rows: Rows, scored: Array
) -> Weighing:
    """`scored` marks the rows that count and that every model has predicted."""
    names, problem = list(oof), _problem(oof, rows, scored)
    folds = _folds(rows.folds[scored], rows.forward)
    arrays = {"predictions": problem.predictions, "target": problem.target, "folds": folds}
    data = session.folder.put(arrays | {"forward": rows.forward})
    count = int(folds.max()) + 1

    plans: list[Plan[object]] = [_run_chains(job, data), _fit_methods(job, data, count)]
    chains, (whole, by_fold) = session.run(Stage("blend", job.chains + count + 2), "mcmc", plans)  # type: ignore[misc]
    assert isinstance(chains, Chains)
    whole |= {
        "mcmc_mean": {"weights": chains.draws.mean((0, 1))},
        "mcmc_best": {"weights": chains.best},
    }

    held = folds != NO_FOLD
    errors = {name: _held_out_errors(problem, folds, by_fold, name)[held] for name in NAMES}
    clusters = np.arange(held.sum()) if rows.groups is None else rows.groups[scored][held]
    trusted = {
        name: e for name, e in errors.items() if name != "mcmc_mean" or chains.summary["converged"]
    }
    picked = job.method or picking.pick(trusted, clusters)
    if not chains.summary["converged"]:
        verdict = (
            "their mean is used only because of --method"
            if picked == "mcmc_mean"
            else "their mean is not picked"
        )
        session.note(
            f"Warning: the chains have not converged (R-hat {chains.summary['max_rhat']:.3f}, "
            f"effective sample size {chains.summary['min_ess']:.0f}), so {verdict}."
        )

    share = rows.weights[scored][held].mean() / rows.weights[scored].mean()
    methods = {
        name: {
            "mae": problem.mae(np.array(whole[name]["weights"])),
            "held_out_mae": float(errors[name].mean() / share),
            "weights": dict(zip(names, map(float, whole[name]["weights"]), strict=True)),
        }
        | {key: whole[name][key] for key in whole[name].keys() & {"duality_gap"}}
        for name in NAMES
    }
    single = np.array(whole["best_single"]["weights"])
    gain, error = picking.paired_gain(
        np.abs(problem.residuals(single))[held], errors[picked], clusters
    )
    margin = picking.Z_95 * error
    intervals = np.quantile(chains.draws, [0.025, 0.975], axis=(0, 1)).T.tolist()
    result = {
        "method": picked,
        **{key: methods[picked][key] for key in ("weights", "mae", "held_out_mae")},
        "gain": {
            "over": names[single.argmax()],
            "mean": gain / share,
            "interval": [(gain - margin) / share, (gain + margin) / share],
        },
        "intervals": dict(zip(names, intervals, strict=True)),
        "methods": methods,
        "chains": chains.summary,
        "seconds": {
            "train": session.step_seconds("train"),
            "predict": session.step_seconds("predict"),
            "chains": session.step_seconds("posterior", "chain"),
            "methods": session.step_seconds("weights"),
            "optimum": whole["nonnegative"]["seconds"],
        },
    }
    traces = chains.maes[:8, :: 1 + chains.maes.shape[1] // 300].tolist()
    return Weighing(methods[picked]["weights"], result, traces)


def _problem(oof: dict[str, Array], rows: Rows, scored: Array) -> Problem:
    weights = rows.weights[scored] / rows.weights[scored].mean()
    predictions, index = np.empty((len(weights), len(oof))), np.flatnonzero(scored)
    for at in range(0, len(index), 8192):  # in blocks that fit the processor's cache
        part = slice(at, at + 8192)
        predictions[part] = (np.array([v[index[part]] for v in oof.values()]) * weights[part]).T
    return Problem(predictions, rows.target[scored] * weights)


def _folds(folds: Array, forward: bool) -> Array:
    """The job's own folds, merged down to a few. In time order, the first is only fitted on."""
    present, ranks = np.unique(folds, return_inverse=True)
    return ranks * min(len(present), MOST_FOLDS + forward) // len(present) - forward


def _walk(job: BlendingJob) -> Bundle | None:
    return job.walk.model_dump(exclude_none=True) if job.sampler == "walk" else None


def _fit_methods(job: BlendingJob, data: Artifact, folds: int) -> Plan[tuple[Bundle, list[Bundle]]]:
    def step(label: str, fold: int | None, **inputs: Artifact) -> Step:
        args = {"fold": fold, "walk": _walk(job), "seed": seed_for(job.seed, "held out", fold)}
        return Step("weights", label, args, {"data": data, **inputs})

    (whole,) = yield [step("weights on all rows", None)]
    parts = yield [step(f"weights without fold {fold}", fold, near=whole) for fold in range(folds)]
    return whole.values()["methods"], [part.values()["methods"] for part in parts]


def _run_chains(job: BlendingJob, data: Artifact) -> Plan[Chains]:
    (shared,) = yield [
        Step("posterior", "the chains' target", {"walk": _walk(job)}, {"data": data})
    ]
    stretches: list[list[Bundle]] = []
    earlier: list[dict[str, Artifact]] = [{}] * job.chains
    for extension in range(1 + EXTENSIONS * (job.sampler == "hmc")):
        length = max(DRAWS // job.chains, 400) << max(extension - 1, 0)
        artifacts = yield [
            Step(
                "chain",
                f"chain {chain}" + f", extension {extension}" * bool(extension),
                {"seed": seed_for(job.seed, "chain", chain, extension), "length": length},
                {"data": data, "shared": shared, **earlier[chain]},
            )
            for chain in range(job.chains)
        ]
        earlier = [{"earlier": artifact} for artifact in artifacts]
        stretches.append([artifact.read() for artifact in artifacts])
        if (chains := _join(stretches, shared.values())).summary["converged"]:
            break
    return chains


def _join(stretches: list[list[Bundle]], shared: Bundle) -> Chains:
    draws, maes = (
        np.concatenate([[part[key] for part in stretch] for stretch in stretches], axis=1)
        for key in ("draws", "maes")
    )
    parts = [part for stretch in stretches for part in stretch]
    rhats, sizes = zip(
        *(diagnose(draws[..., model]) for model in range(draws.shape[2])), strict=True
    )
    lengths = [len(part["maes"]) for part in parts]
    summary = {
        "count": len(draws),
        "draws": draws.shape[1],
        "acceptance": float(np.average([part["acceptance"] for part in parts], weights=lengths)),
        "max_rhat": max(rhats),
        "min_ess": min(sizes),
        "converged": max(rhats) <= MOST_RHAT and min(sizes) >= LEAST_ESS,
        "settings": shared.get("walk")
        or {name: shared[name] for name in ("scale", "sd", "sum_sd")},
    }
    return Chains(draws, maes, min(parts, key=lambda part: part["best_mae"])["best"], summary)


def _held_out_errors(problem: Problem, folds: Array, by_fold: list[Bundle], method: str) -> Array:
    predicted = problem.predictions @ np.array([fit[method]["weights"] for fit in by_fold]).T
    return np.asarray(np.abs(problem.target - predicted[np.arange(len(folds)), folds]))
