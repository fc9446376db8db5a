"""read -> compare the arms -> decide -> report"""

import numpy as np

from outfold.experiments.allocation import Allocation, ArmAdvice, GuardrailCheck, estimates, finite
from outfold.experiments.decision import Decision, visitors_needed
from outfold.experiments.design import Design, read_design
from outfold.experiments.job import AllocateJob
from outfold.experiments.shares import Outlook
from outfold.experiments.verdict import Wording
from outfold.reports.folder import report_folder, write_report


def allocate(job: AllocateJob) -> Allocation:
    folder = job.out and report_folder(job.out)
    notes: list[str] = []
    design = read_design(job, notes)
    decision = Decision.of(design, job.mde)
    _note_adjustments(job, design, decision, notes)
    outlook = Outlook.of(design, decision.vetoed, job.floor, job.seed)
    needed = visitors_needed(design, decision, job.mde) if job.mde else None
    verdict = Wording(design, decision, job.mde, needed, outlook.chances, outlook.losses).verdict()
    names = design.test.names
    allocation = Allocation(
        reward=design.test.reward.name,
        control=names[design.control],
        decision=verdict.action,
        ship=None if decision.choice is None else names[decision.choice],
        winner=None if decision.winner is None else names[decision.winner],
        mismatch=design.mismatch,
        futile=decision.rules_out_the_mde,
        visitors_needed=needed,
        verdict=str(verdict),
        arms=_advice(design, decision, outlook),
        set_aside=design.set_aside,
        notes=notes,
    )
    if folder:
        from outfold.experiments.report import render  # matplotlib is slow to import

        page = render(folder.resolve().name, allocation, verdict, design, job.mde)
        write_report(folder, page, allocation.summary)
    return allocation


def _advice(design: Design, decision: Decision, outlook: Outlook) -> dict[str, ArmAdvice]:
    test = design.test
    observed = test.reward.observed.observed()
    means, (lows, highs) = observed.means, observed.intervals()
    adjusted = test.reward.moments.within_dates().means
    changes, guarded = estimates(decision.reward), list(map(estimates, decision.guardrails))

    def checks(arm: int) -> dict[str, GuardrailCheck]:
        return {
            guardrail.name: GuardrailCheck(
                "up" if guardrail.sign > 0 else "down", *by_arm[arm], harmed=bool(harms[arm])
            )
            for guardrail, by_arm, harms in zip(
                test.guardrails, guarded, decision.harms, strict=True
            )
        }

    advice = {}
    for arm, name in enumerate(test.names):
        is_control, has_visitors = arm == design.control, observed.visitors[arm] > 0
        difference, lift = (None, None) if is_control else changes[arm]
        advice[name] = ArmAdvice(
            visitors=int(observed.visitors[arm]),
            mean=float(means[arm]) if has_visitors else None,
            interval=(finite(lows[arm]), finite(highs[arm])),
            adjusted_mean=float(adjusted[arm]) if has_visitors else None,
            difference=difference,
            lift=lift,
            guardrails={} if is_control else checks(arm),
            chance_best=float(outlook.chances[arm]),
            expected_loss=float(outlook.losses[arm]),
            share=float(outlook.shares[arm]),
        )
    return advice


def _note_adjustments(
    job: AllocateJob, design: Design, decision: Decision, notes: list[str]
) -> None:
    test = design.test
    if job.control is None:
        notes.append(
            f"The control is taken to be {test.names[design.control]}. --control names another."
        )
    if test.reward.adjusted and (before := test.reward.observed.squared_deviations.sum()):
        removed = max(0, 1 - test.reward.adjusted.squared_deviations.sum() / before)
        notes.append(
            f"The covariates take out {removed:.0%} of the variance of {test.reward.name}."
        )
    for typed, guardrail, differences in zip(
        job.guardrail_signs, test.guardrails, decision.guardrails, strict=True
    ):
        if typed in job.guardrail and np.any(differences.clearly(1)):
            notes.append(
                f"Warning: The guardrail {guardrail.name} clearly rose, which is taken to be good. If "
                f"lower is better, write --guardrail {typed}:down; if not, {typed}:up."
            )
