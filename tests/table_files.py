"""Writing small tables, and reading them as training and predicting do."""

from pathlib import Path

from outfold.columns.features import build_noting
from outfold.columns.kinds import learn_columns
from outfold.tables.options import FileOptions
from outfold.tables.reading import read_new_rows, read_table


def saved(content, name="table.csv"):
    """The content is bytes, text or a list of lines."""
    if isinstance(content, list | tuple):
        content = "".join(f"{line}\n" for line in content)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def learned(source, notes=None, **options):
    table = read_table(source, FileOptions(**options))
    return learn_columns(table, {"id", "y"}, set(), set(), [] if notes is None else notes)


def matrix(source, columns, notes=None, **options):
    table = read_new_rows(source, FileOptions(**options), None, [])
    return build_noting(table, columns, [] if notes is None else notes).matrix


def features(source, like=None, notes=None, **options):
    """The columns that `like`, or else the source, teaches, and the source's matrix."""
    columns = learned(source, notes, **options) if like is None else learned(like, notes)
    table = read_table(source, FileOptions(**options))
    return columns, build_noting(table, columns, [] if notes is None else notes).matrix
