"""Independent chains, a step each, extended until they have converged or a bound is reached."""

from dataclasses import dataclass

import numpy as np

from outfold.ensembles.blending.scores import ChainsSummary
from outfold.ensembles.jobs import BlendingJob
from outfold.runs.scheduler import Plan
from outfold_tasks.blending import SOLVERS
from outfold_tasks.blending.diagnostics import diagnose
from outfold_tasks.blending.records import (
    Chain,
    ChainTarget,
    PrepareChains,
    RunChain,
    Walk,
    Weights,
)
from outfold_tasks.metrics.base import metric_for
from outfold_tasks.metrics.spec import MetricSpec
from outfold_tasks.values import Array, seed_for
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

EXTENSIONS = 3  # each doubles the chains
MAX_RHAT, MIN_ESS = 1.01, 400


@dataclass(frozen=True)
class Chains:
    draws: Array  # [chain, draw, model]
    losses: Array  # [chain, draw]
    best: Array  # [model]
    summary: ChainsSummary

    @property
    def methods(self) -> dict[str, Weights]:
        return {"mcmc_mean": Weights(self.draws.mean((0, 1))), "mcmc_best": Weights(self.best)}


def walk_of(job: BlendingJob) -> Walk | None:
    return Walk(**job.walk.model_dump()) if job.sampler == "walk" else None


def run_chains(job: BlendingJob, metric: MetricSpec, data: Artifact) -> Plan[Chains]:
    (target,) = yield [
        Step(PrepareChains(metric, walk_of(job)), "the chains' target", {"data": data})
    ]
    draws = SOLVERS[metric_for(metric).solver].draws
    stretches: list[list[Chain]] = []
    earlier: list[dict[str, Artifact]] = [{}] * job.chains
    for extension in range(1 if job.sampler == "walk" else 1 + EXTENSIONS):
        length = max(draws // job.chains, 400) * 2 ** max(extension - 1, 0)
        artifacts = yield [
            Step(
                RunChain(metric, seed_for(job.seed, "chain", chain, extension), length),
                f"chain {chain}, extension {extension}" if extension else f"chain {chain}",
                {"data": data, "target": target, **earlier[chain]},
            )
            for chain in range(job.chains)
        ]
        earlier = [{"earlier": artifact} for artifact in artifacts]
        stretches.append([artifact.read(Chain) for artifact in artifacts])
        if (chains := _join(stretches, target.read(ChainTarget))).summary.converged:
            break
    return chains


def _join(stretches: list[list[Chain]], target: ChainTarget) -> Chains:
    draws = np.concatenate([[part.draws for part in stretch] for stretch in stretches], axis=1)
    losses = np.concatenate([[part.losses for part in stretch] for stretch in stretches], axis=1)
    parts = [part for stretch in stretches for part in stretch]
    rhats, sizes = zip(
        *(diagnose(draws[..., model]) for model in range(draws.shape[2])), strict=True
    )
    lengths = [len(part.losses) for part in parts]
    summary = ChainsSummary(
        count=len(draws),
        draws=draws.shape[1],
        acceptance=float(np.average([part.acceptance for part in parts], weights=lengths)),
        max_rhat=max(rhats),
        min_ess=min(sizes),
        converged=max(rhats) <= MAX_RHAT and min(sizes) >= MIN_ESS,
        settings=target.settings,
    )
    return Chains(draws, losses, min(parts, key=lambda part: part.best_loss).best, summary)
