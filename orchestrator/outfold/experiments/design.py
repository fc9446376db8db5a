"""Reading a test, and settling its design: which arms count, the control, and the planned split."""

from dataclasses import dataclass, field

import numpy as np

from outfold.experiments import split
from outfold.experiments.arms import find_arm, likely_control, small_arms, stray_arms
from outfold.experiments.counts import from_counts
from outfold.experiments.events import from_events
from outfold.experiments.experiment import Experiment
from outfold.experiments.job import PastTest
from outfold.reports.wording import counted
from outfold_tasks.errors import InputError, some
from outfold_tasks.values import Array


@dataclass(frozen=True)
class Design:
    test: Experiment  # without the strays
    control: int
    new: Array  # marks the arms that were just added, and are not yet in the race
    planned: Array | None = None  # [arm] shares
    set_aside: dict[str, int] = field(default_factory=dict)  # the strays' visitors

    @property
    def sizes(self) -> Array:
        return np.asarray(self.test.visitors.sum(0))

    @property
    def mismatch(self) -> bool:
        return self.planned is not None and split.is_mismatch(self.sizes, self.planned)

    @property
    def is_uneven(self) -> bool:
        """By more than chance, among the arms that are not new."""
        return split.is_mismatch(self.sizes, ~self.new / np.count_nonzero(~self.new))

    @property
    def split_seen(self) -> str:
        return split.in_words(self.test.names, self.sizes / self.sizes.sum())

    @property
    def caveat(self) -> str | None:
        """What a sure result must add, if the split is uneven and there is no plan to check it by."""
        if self.planned is not None or not self.is_uneven:
            return None
        return (
            f"The split seen was {self.split_seen}. If you planned an even one, this verdict is "
            "void: check with --split."
        )

    @property
    def doubt(self) -> str | None:
        """Why nothing sure can be said of this test, however large its differences."""
        if self.planned is not None and self.mismatch:
            return (
                f"there is a sample-ratio mismatch: the split was {self.split_seen}, and chance "
                f"cannot explain that from the planned {split.in_words(self.test.names, self.planned)}"
            )
        if not self.test.reward.spread_is_known:
            return f"totals do not show how much {self.test.reward.name} varies between orders"
        if not (np.count_nonzero(self.test.visitors, axis=1) > 1).any():
            return "no two arms had visitors on the same date"
        return None


def read_design(job: PastTest, notes: list[str]) -> Design:
    plan = split.Plan.parse(job.split) if job.split is not None else None
    test = from_counts(job, notes) if job.events is None else from_events(job, notes)
    named = [find_arm(test.names, name, "--split") for name in (plan.names if plan else ())]
    if len(set(named)) < len(named):
        raise InputError("--split names an arm twice. Give each arm one share.")
    strays = stray_arms(test.names, test.visitors)
    if job.events is not None:  # a label whose only visitors were also in another arm
        strays |= small_arms(test.visitors) & ~test.visitors.any(0)
    strays[named] = False
    if job.control is not None:
        strays[find_arm(test.names, job.control, "--control")] = False
    if plan and len(plan.shares) == len(test.names):
        strays[:] = False
    sizes = test.visitors.sum(0)
    set_aside = {test.names[arm]: int(sizes[arm]) for arm in np.flatnonzero(strays)}
    if set_aside:
        listed = some(f"{name!r} ({counted(size, 'visitor')})" for name, size in set_aside.items())
        notes.append(
            f"Warning: Set aside as a fault of logging, not an arm: {listed}. If it is a new arm, "
            "give it a day's traffic yourself, and it will count."
        )
        test, sizes = test.take(np.flatnonzero(~strays)), sizes[~strays]

    new = small_arms(test.visitors)
    if job.control is not None:
        control = find_arm(test.names, job.control, "--control")
    else:
        control = likely_control(test.names, np.flatnonzero(~new).tolist())
    new[control] = False
    planned = _planned(plan, test.names, sizes, control, new) if plan else None
    design = Design(test, control, new, planned, set_aside)
    notes.append(f"There are {len(test.names):,} arms, and the reward is {test.reward.name}.")
    if planned is None:
        notes.append(
            f"The split seen was {design.split_seen}. --split checks it against your plan."
        )
    elif not design.mismatch:
        plan_in_words = split.in_words(test.names, planned)
        notes.append(f"The split seen, {design.split_seen}, fits the planned {plan_in_words}.")
    return design


def _planned(plan: split.Plan, names: list[str], sizes: Array, control: int, new: Array) -> Array:
    """[arm] shares. The plan may leave out the new arms."""
    shares = np.zeros(len(names))
    if plan.names:
        shares[[find_arm(names, name, "--split") for name in plan.names]] = plan.shares
    else:
        arms = np.flatnonzero(~new | (len(plan.shares) == len(names))).tolist()
        shares[arms] = plan.in_order([names[arm] for arm in arms], sizes[arms], arms.index(control))
    if (missing := (shares == 0) & ~new).any():
        raise InputError(
            f"--split has no share for {names[missing.argmax()]!r}. Give one for each arm."
        )
    return shares
