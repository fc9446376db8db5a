"""Several finished runs' predictions for the same rows, side by side."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from outfold.ensembles.inputs.model_columns import column_names, converted
from outfold.ensembles.inputs.targets import shared_metric
from outfold.ensembles.jobs import BlendJob
from outfold.ensembles.model.saved_model import SavedModel
from outfold.runs.finished import open_finished
from outfold.runs.folder import RunFolder
from outfold_tasks.errors import InputError, some
from outfold_tasks.metrics.base import Observed
from outfold_tasks.values import Array

ROLES = ("weight", "exposure", "group", "time", "fold")


@dataclass(frozen=True)
class RunPredictions:
    name: str
    path: Path
    model: SavedModel
    oof: pd.DataFrame  # by id, if the run has one that never repeats
    details: pd.DataFrame  # of the same rows: any of ROLES, and the held-out blend
    test: pd.DataFrame | None

    def columns(self, model: str) -> list[str]:
        return column_names(model, self.model.labels, self.model.metric.levels)

    def observed(self) -> Observed:
        target = self.oof[self.model.target]
        if labels := self.model.labels:
            target = target.map({label: code for code, label in enumerate(labels)})
        return Observed(target.to_numpy(float), self.details["weight"].to_numpy(), self._exposure)

    def predictions(self, frame: pd.DataFrame, model: str) -> Array:
        """That model's, for one unit of exposure. `frame` is `oof` or `details`."""
        values = frame[self.columns(model)].to_numpy(float)
        values = values if values.shape[1] > 1 else values[:, 0]
        return converted(values, "plain" if self._exposure is None else "exposed", self._exposure)

    @property
    def _exposure(self) -> Array | None:
        return self.details["exposure"].to_numpy() if "exposure" in self.details else None

    def renamed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Its models' columns, each after the run's name."""
        columns = [column for model in self.model.weights for column in self.columns(model)]
        return frame[columns].add_prefix(f"{self.name}/")


def is_run(source: object) -> bool:
    return isinstance(source, Path) and bool(RunFolder(source).record())


def read_runs(paths: list[Path], notes: list[str]) -> list[RunPredictions]:
    """With only the rows that they all have, in the order of the first."""
    names = [name_of(path.resolve()) for path in paths]
    if len(set(names)) < len(names):
        names = [str(path) for path in paths]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"One run is named twice among {some(names)}. Name each once.")
    runs = [_read(name, path, notes) for name, path in zip(names, paths, strict=True)]
    first, common = runs[0], _common([run.oof for run in runs], names, "training")
    if (most := max(len(run.oof) for run in runs)) > len(common):
        notes.append(f"Used the {len(common):,} of {most:,} rows that every run has.")
    runs = [
        replace(
            run, oof=run.oof.loc[common], details=run.details.set_axis(run.oof.index).loc[common]
        )
        for run in runs
    ]
    for run in runs[1:]:
        ours, theirs = (
            each.oof[each.model.target].reset_index(drop=True) for each in (runs[0], run)
        )
        if run.model.labels != first.model.labels or not ours.equals(theirs):
            raise InputError(
                f"{first.name} and {run.name} have different targets for the same rows. Name runs of "
                "one table and one target; if its rows were reordered, run both with --id."
            )
    return runs


def pooled(job: BlendJob, notes: list[str]) -> BlendJob:
    """The same job, with its run folders as one wide table, and their test predictions as another."""
    runs = read_runs(list(filter(is_run, job.oof)), notes)
    first, model = runs[0], runs[0].model
    if any(run.model.metric.levels for run in runs):
        shared_metric([run.model.metric for run in runs], job.metric, model.target, [])
    if job.truth is not None:
        raise InputError("A run folder has its own target. Leave out --truth.")
    roles = {role: f"the {role}" for role in ROLES if role in first.details}
    if model.exposure:
        roles["exposure"] = model.exposure
    known = first.details[list(roles)].rename(columns=roles)
    wide = pd.concat([first.oof[[model.target]], known, *(r.renamed(r.oof) for r in runs)], axis=1)
    tests, by_id = _pooled_tests(runs, notes), wide.index.name
    wide = wide.reset_index(drop=not by_id)
    fixed = [role.replace("fold", "fold_column") for role in ROLES]
    for name in fixed + ["id"] * (job.id != by_id) + ["folds"] * ("time" in roles):
        job.refuse_if_given(name, "on run folders, which bring their own")
    if job.baseline or job.by:
        raise InputError(
            f"--{'by' if job.by else 'baseline'} needs a column of the training table, which run folders "
            "do not keep. Give it to `outfold ensemble`, or to `outfold score` on labelled rows."
        )
    costs = [
        f"{label}={cost}" for label, cost in zip(model.labels, model.costs or (), strict=False)
    ]
    options = {role.replace("fold", "fold_column"): name for role, name in roles.items()} | {
        "oof": [wide, *(source for source in job.oof if not is_run(source))],
        "test": [*tests, *job.test],
        "id": by_id,
        "by_position": job.by_position or not by_id,
        "cost": job.cost or costs,
        "metric": job.metric or str(model.metric),
        "folds": int(first.details["time"].nunique()) - 1 if "time" in roles else job.folds,
    }
    return job.model_copy(update=options)


def name_of(path: Path) -> str:
    """An earlier result's folder is only a number, so it goes by its run's name too."""
    return "/".join(path.parts[-3:]) if path.parent.name == "earlier" else path.name


def _pooled_tests(runs: list[RunPredictions], notes: list[str]) -> list[pd.DataFrame]:
    tests = [run.test for run in runs if run.test is not None]
    if len(tests) < len(runs):
        if tests or any((run.path / "predictions.csv").exists() for run in runs):
            lacking = some(run.name for run in runs if run.test is None)
            notes.append(
                f"Warning: there are no test predictions, since {lacking} kept none for each model. "
                "Run that job again with --test."
            )
        return []
    names = [run.name for run in runs]
    if len(common := _common(tests, names, "test")) < max(map(len, tests)):
        raise InputError(
            f"{some(names)} predicted different test rows. Run them with the same --test."
        )
    exposure = [tests[0][[name]] for name in [runs[0].model.exposure] if name]
    renamed = (run.renamed(test.loc[common]) for run, test in zip(runs, tests, strict=True))
    wide = pd.concat([*exposure, *renamed], axis=1)
    return [wide.reset_index(drop=not wide.index.name)]


def _read(name: str, path: Path, notes: list[str]) -> RunPredictions:
    folder = RunFolder.existing(path)
    if folder.kind not in ("ensemble", "blend"):
        raise InputError(f"{path} is a {folder.kind} run. Name an ensemble or a blend.")
    model = SavedModel.read(open_finished(folder, notes).json("model.json"))
    oof, details, test = (
        pd.read_parquet(file) if (file := path / f"{stem}.parquet").exists() else None
        for stem in ("oof", "held_out", "test_models")
    )
    if oof is None:
        raise InputError(f"{path} has no oof.parquet. Write it again with: outfold resume {path}")
    if details is None:
        notes.append(
            f"Warning: {name} is from an earlier release, which kept no held-out blend, weights or groups, "
            f"so its scores are a little flattering. To have them, run: outfold resume {path}"
        )
        details = pd.DataFrame({"held_out": oof["blend"], "weight": oof["blend"].notna() * 1.0})
    oof = _by_id(oof, model.id)
    test = None if test is None else _by_id(test, model.id)
    return RunPredictions(name, path, model, oof, details, test)


def _by_id(frame: pd.DataFrame, name: str | None) -> pd.DataFrame:
    return frame.set_index(name) if name and name in frame and frame[name].is_unique else frame


def _common(frames: list[pd.DataFrame], names: list[str], what: str) -> pd.Index:
    """Ids that they all have. Without ids they must be of one length, and are all given the same index."""
    if all(frame.index.name for frame in frames):
        common = frames[0].index
        for frame in frames[1:]:
            common = common.intersection(frame.index, sort=False)
        if len(common):
            return common
    elif len(set(map(len, frames))) == 1:
        for frame in frames:
            frame.index = pd.RangeIndex(len(frame))
        return pd.RangeIndex(len(frames[0]))
    raise InputError(
        f"{some(names)} have different {what} rows. Name runs of one table, made with --id."
    )
