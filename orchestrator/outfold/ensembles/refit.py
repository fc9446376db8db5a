"""`refit`: an ordinary ensemble job, made from a finished run's options and members."""

import math
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from outfold.columns.features import Layout
from outfold.ensembles.inputs.folds import time_chosen_in
from outfold.ensembles.inputs.settings import portable, without_columns
from outfold.ensembles.jobs import FIXED_IN_A_REFIT, EnsembleJob, Family
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.pooling import read_runs
from outfold.ensembles.thinning import Thinning, thinned
from outfold.job_file import make_job
from outfold.jobs import IN_MEMORY
from outfold.runs.finished import open_finished
from outfold.runs.folder import RunFolder, default_path
from outfold.tables.table import names_matching
from outfold_tasks.errors import InputError, some, suggest
from outfold_tasks.learners import LEARNERS
from outfold_tasks.metrics.base import Metric, metric_for
from outfold_tasks.model_spec import ModelSpec
from outfold_tasks.records import Json

# Where early stopping gives up, for a member that a clock stopped or might have: times its rounds.
MAX_GROWTH = 1.5


def refit_job(
    run: str | PathLike[str],
    options: dict[str, Any],
    config: str | PathLike[str] | None,
    notes: list[str],
) -> EnsembleJob:
    """`options` override the job file at `config`, and both override the run's own."""
    folder = _ensemble_folder(Path(run).expanduser())
    finished = open_finished(folder, notes)
    summary, model = finished.json("result.json"), SavedModel.read(finished.json("model.json"))
    before = folder.record()["job"]
    members = _members(summary, model, before, notes)
    repeated = before.get("refit_repeated") or []
    if thinning := _thinning(folder, summary, model, notes):
        members = {name: m for name, m in members.items() if name not in thinning.left_out}
        repeated = thinning.repeated
    kept = _kept_options(before, summary, model) | {"models": _families(members, set())}
    kept["refit_repeated"] = repeated or None
    job = make_job(EnsembleJob, options, config, saved=kept)
    if fixed := sorted(name for name in FIXED_IN_A_REFIT if job.was_given(name)):
        raise InputError(
            f"A refit keeps the run's members and settings, so it takes no `{fixed[0]}`. "
            "Leave it out, or start a new job with `outfold ensemble`."
        )
    job = _with_files(job, folder, model)
    out = (job.out.expanduser() if job.out else default_path(job)).resolve()
    if out.is_relative_to(folder.path.resolve()):
        raise InputError(
            f"The refit cannot be written in {folder.path}, the run that it is made from. "
            "Name a new folder with --out."
        )
    if before.get("time") and job.time:  # a row with no time is refused, as it was then
        job.accept([*filter(job.was_given, EnsembleJob.model_fields), "time"])
    return _with_columns(job, folder, model, members)


def _ensemble_folder(path: Path) -> RunFolder:
    if path.is_file():
        raise InputError(
            f"{path} is a file, and `refit` needs a run folder: an export holds no members' "
            "settings. Name the run's folder first, and then the new table."
        )
    folder = RunFolder.existing(path)
    if folder.kind != "ensemble":
        raise InputError(
            f"{path} is a run of `{folder.kind}`, which has no members to train again. Name a run "
            f"of `ensemble`, or run `outfold {folder.kind}` on the new files."
        )
    return folder


def _members(summary: Json, model: SavedModel, before: Json, notes: list[str]) -> dict[str, Json]:
    """The settings of each model that the run trained."""
    sources, metric = Layout.of(model.columns).sources, metric_for(model.metric)
    members = {}
    for name, member in model.members.items():
        if name in model.stackers:
            continue
        settings = portable(summary["models"][name]["settings"], sources)
        if before.get("time_limit") and not (settings.get("rounds") or settings.get("max_rounds")):
            most = LEARNERS[settings["learner"]].max_rounds  # a plug-in's rounds are fixed
            settings["max_rounds"] = min(math.ceil(MAX_GROWTH * member.rounds), most)
        members[name] = _for_any_classes(settings, metric) if metric.classifies else settings
    if model.stackers:
        notes.append(
            f"Warning: left out {some(model.stackers)}, since models that correct a blend of others "
            "are no longer trained."
        )
    return members


def _thinning(
    folder: RunFolder, summary: Json, model: SavedModel, notes: list[str]
) -> Thinning | None:
    """Only of a timed search. Runs of earlier formats lack the file that it needs."""
    before = folder.record()["job"]
    files = (folder.path / f"{stem}.parquet" for stem in ("oof", "held_out"))
    if not before.get("time_limit") or model.stackers or not all(map(Path.exists, files)):
        return None
    (run,) = read_runs([folder.path], [])
    thinning = thinned(run, summary)
    if names := thinning.left_out:
        notes.append(
            f"Left out {some(names, len(names))}, to save time. In {folder.path} the other "
            f"members alone have {max(0, thinning.loss):.2%} more out-of-fold loss."
        )
    return thinning


def _for_any_classes(settings: Json, metric: Metric) -> Json:
    """Without the objective and count that a learner takes from the classes, which may have changed."""
    if settings["learner"] not in LEARNERS:  # a plug-in's
        return settings
    learner = LEARNERS[settings["learner"]]
    whole = ModelSpec(loss=settings.get("loss"), params=settings["params"])
    params = whole.params
    for name in whole.params:
        others = {key: value for key, value in params.items() if key != name}
        with suppress(InputError):
            if learner.completed(replace(whole, params=others), metric) == whole:
                params = others
    return settings | {"params": params}


def _families(members: dict[str, Json], dropped: set[str]) -> list[Family]:
    return [Family(name=name, **without_columns(m, dropped)) for name, m in members.items()]


def _kept_options(before: Json, summary: Json, model: SavedModel) -> Json:
    """The run's options, with what it found for itself made explicit, and no file but its plug-ins."""
    left_out = {*EnsembleJob.placement, *FIXED_IN_A_REFIT, *EnsembleJob.files} - {"plugin"}
    if not before["oof"]:
        left_out.add("drop")  # only the members' columns are read
    kept = {name: value for name, value in before.items() if name not in left_out}
    kept |= {"train": before["train"], "metric": str(model.metric)}
    if model.forward and not before.get("time"):
        kept["time"] = time_chosen_in(summary["notes"])
    if len(orders := {column.order for column in model.columns} - {None}) == 1:
        kept.setdefault("dates", orders.pop())
    return kept


def _with_files(job: EnsembleJob, folder: RunFolder, model: SavedModel) -> EnsembleJob:
    """The run's other files go with its own training table, and with no other."""
    before = folder.record()["job"]
    if not job.was_given("train"):
        if before["train"] == IN_MEMORY:
            raise InputError(f"{folder.path} was made from data in memory. Name the table to use.")
        if not Path(before["train"]).exists():
            raise InputError(
                f"{folder.path} was made from {before['train']}, which is gone. Name the table to use."
            )
        files: Json = {}
        if job.test is None and (test := Path(before.get("test", IN_MEMORY))).exists():
            files = {"test": test, "oof_test": job.oof_test or _paths(before["oof_test"])}
        job = job.model_copy(update=files | {"oof": job.oof or _paths(before["oof"])})
    outside = [name for name, w in model.weights.items() if w and name not in model.members]
    if outside and not job.oof:
        raise InputError(
            f"{folder.path} blends in {some(outside)}, which it did not train. Give their "
            "out-of-fold predictions for these rows with --oof."
        )
    return job


def _paths(saved: list[str]) -> list[Path]:
    return [] if IN_MEMORY in saved else list(map(Path, saved))


def _with_columns(
    job: EnsembleJob, folder: RunFolder, model: SavedModel, members: dict[str, Json]
) -> EnsembleJob:
    """It reads the run's feature columns, but for those that --drop names, which may be absent."""
    names, dropped = [column.name for column in model.columns], set[str]()
    others = []  # patterns for the files of --oof
    for pattern in job.drop:
        dropped |= (found := names_matching(names, pattern))
        if not (found or job.oof):
            raise InputError(
                f"--drop names {pattern!r}, which {folder.path} does not learn from. "
                f"{suggest(pattern, names)}"
            )
        others += [] if found else [pattern]
    kinds = {column.name: column.kind for column in model.columns if column.name not in dropped}
    monotone = [
        rule
        for rule in job.monotone
        if not names_matching(sorted(dropped), rule.rpartition(":")[0])
    ]
    update = {"models": _families(members, dropped), "refit_columns": kinds}
    return job.model_copy(update=update | {"drop": others, "monotone": monotone})
