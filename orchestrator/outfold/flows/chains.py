"""Independent chains, a step each, extended until they have converged or a bound is reached."""

from dataclasses import dataclass

import numpy as np

from outfold.jobs import BlendingJob
from outfold.runs.scheduler import Plan
from outfold_tasks.blending.diagnostics import diagnose
from outfold_tasks.values import Array, Bundle, seed_for
from outfold_workers.artifacts import Artifact
from outfold_workers.executor import Step

DRAWS = 4800  # in all chains together, at first
EXTENSIONS = 3  # each doubles the chains
MOST_RHAT, LEAST_ESS = 1.01, 400


@dataclass(frozen=True)
class Chains:
    draws: Array  # [chain, draw, model]
    maes: Array  # [chain, draw]
    best: Array
    summary: Bundle


def run_chains(job: BlendingJob, data: Artifact) -> Plan[Chains]:
    (shared,) = yield [
        Step("posterior", "the chains' target", {"walk": job.walk_settings}, {"data": data})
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
