"""Which of a table's columns the models learn from, and the kind of each."""

from outfold.columns.kinds import Column, learn_columns
from outfold.ensembles.inputs.rows import Rows
from outfold.ensembles.jobs import EnsembleJob
from outfold.tables.table import Table, matching
from outfold_tasks.errors import InputError, some


def declared_categories(job: EnsembleJob, table: Table) -> set[str]:
    before = [name for name, kind in (job.refit_columns or {}).items() if kind == "category"]
    present = filter(None, map(table.lookup, before))
    return {*present, *matching([table], job.categorical, "--categorical")}


def feature_columns(
    job: EnsembleJob, table: Table, rows: Rows, categorical: set[str], notes: list[str]
) -> list[Column]:
    if job.refit_columns is not None:
        return _as_before(dict(job.refit_columns), table, rows, categorical, notes)
    texts = matching([table], job.text, "--text")
    if both := texts & (categorical | rows.roles.reserved):
        raise InputError(f"--text names {min(both)!r}, which has another role. Give it one.")
    if both := {table.lookup(name) or "" for name in job.categorical} & {rows.roles.target}:
        raise InputError(
            f"--categorical names the target {min(both)!r}. For classes, give --metric logloss instead."
        )
    return learn_columns(table.take(rows.live), set(rows.roles.reserved), categorical, texts, notes)


def _as_before(
    before: dict[str, str], table: Table, rows: Rows, categorical: set[str], notes: list[str]
) -> list[Column]:
    """An earlier run's columns, in its order and of its kinds. Their levels and ranges are new."""
    if absent := [name for name in before if not table.lookup(name)]:
        raise InputError(
            f"{table.name} has no column {some(map(repr, absent), 12)}, which the run learned from. "
            "Add or rename what is missing, or refit without it by --drop."
        )
    kinds = {table.find(name, "a feature of the run"): kind for name, kind in before.items()}
    reserved = rows.roles.reserved
    if unused := [name for name in table.columns if name not in kinds and name not in reserved]:
        notes.append(f"Left out, as the run did not learn from them: {some(unused, 10)}.")
    texts = {name for name, kind in kinds.items() if kind == "text"}
    learned = learn_columns(table.take(rows.live), {*reserved, *unused}, categorical, texts, notes)
    by_name = {column.name: column for column in learned}
    for name, kind in kinds.items():
        column = by_name.get(name)
        if name not in reserved and not (column and column.kind == kind):
            raise InputError(
                f"The run learned from {name!r} as a {kind} column, and in {table.name} it is "
                f"{f'a {column.kind} column' if column else 'empty, or unusable as one'}. "
                "Correct it, or refit without it by --drop."
            )
    return [by_name[name] for name in kinds if name in by_name]
