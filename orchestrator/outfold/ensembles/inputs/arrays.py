"""From Python, arrays may stand in for the names of columns."""

import os
from typing import Any

import numpy as np

from outfold_tasks.errors import InputError

Options = dict[str, Any]  # a call's keywords, before they are checked
ROLES = ("target", "exposure", "weight", "group", "time", "fold_column", "baseline", "offset")


def with_columns(role: str, source: Any, options: Options) -> Options:
    """Arrays given in place of column names become columns of the table."""
    arrays = {
        name: options[name]
        for name in ROLES
        if hasattr(options.get(name), "__len__") and not isinstance(options[name], str)
    }
    if arrays:
        import pandas as pd

        from outfold.tables.typed import as_frame

        if source is None or isinstance(source, str | os.PathLike):
            raise InputError(
                f"With a file, `{next(iter(arrays))}` is the name of one of its columns."
            )
        index, source = getattr(source, "index", None), as_frame(source)
        for name, values in arrays.items():
            column = getattr(values, "name", None)
            column = column if isinstance(column, str) and column else name
            flat = np.asarray(aligned(values, index, name)).reshape(-1)
            if len(flat) != len(source):
                raise InputError(
                    f"`{name}` has {len(flat):,} values for {len(source):,} rows. Give one a row."
                )
            if column in source and not source[column].equals(pd.Series(flat, source.index)):
                raise InputError(
                    f"The table has another column named {column!r}. Drop it, or rename `{name}`."
                )
            source, options = source.assign(**{column: flat}), options | {name: column}
    return options | {role: source}


def aligned(values: Any, index: Any, name: str) -> Any:
    """A Series in the order of a table's index, where both have labels to go by."""
    import pandas as pd

    if not (isinstance(values, pd.Series | pd.DataFrame) and isinstance(index, pd.Index)):
        return values
    labels = values.index
    if len(labels) != len(index) or labels.equals(index):
        return values
    numbered = pd.RangeIndex(len(index))
    labelled = not (labels.equals(numbered) or index.equals(numbered))
    same_labels = labels.is_unique and index.is_unique and bool(labels.isin(index).all())
    if labelled and same_labels:
        return values.reindex(index)
    if same_labels or (labelled and labels.isin(index).any()):
        raise InputError(
            f"`{name}` has the table's index in another order, or a part of it. To match by label, "
            f"pass {name}.loc[table.index]; to match by position, pass {name}.to_numpy()."
        )
    return values
