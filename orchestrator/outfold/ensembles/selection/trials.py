"""Training with no time limit. Nothing here depends on the clock, so it always gives the same bytes."""

import math

from outfold.ensembles.blending import shares as standings
from outfold.ensembles.cross_validation import CrossValidation, Fitted
from outfold.ensembles.inputs.training import Training
from outfold.runs.progress import Stage
from outfold.runs.scheduler import Plan, together
from outfold.runs.session import Session

# Of the pilots' blend, for a model to be finished: one on trial, and any other on a large table.
LEAST_SHARE, LEAST_USUAL_SHARE = 0.1, 0.05
LARGE = 100_000  # rows x outputs, from which the pilots judge well and the other folds take long


def train_all(session: Session, training: Training, validation: CrossValidation) -> list[Fitted]:
    defaults = [found for found in training.defaults() if not found.needs_time]
    large = training.rows.live.sum() * math.prod(training.rows.metric.shape) >= LARGE
    on_trial = [found for found in defaults if found.on_trial or large]
    certain = training.own_models() | {it.name: it.model for it in defaults if it not in on_trial}

    def hold_trials() -> Plan[list[Fitted]]:
        """The other models' pilots are steps that they need anyway."""
        folds = validation.pilot_folds[-max(1, len(validation.pilot_folds) // 2) :]
        pilots = yield from together(
            [validation.pilot(it.name, it.model, folds=folds) for it in defaults]
        )
        oof = {found.name: pilot.oof for found, pilot in zip(defaults, pilots, strict=True)}
        shares = standings.shares(training.rows, oof)
        winners = [
            found
            for found in on_trial
            if shares[found.name] >= (LEAST_SHARE if found.on_trial else LEAST_USUAL_SHARE)
        ]
        return (yield from together([validation.fit(it.name, it.model) for it in winners]))

    plans = [together([validation.fit(name, model)]) for name, model in certain.items()]
    steps = len(certain) * len(validation.fits) + len(on_trial) * len(validation.pilot_folds)
    found = session.run(
        Stage("train", steps), "train", [hold_trials(), *plans] if on_trial else plans
    )
    return [fitted for own in found for fitted in own]
