"""One pass over a file, in pieces. It keeps counts for drift, and a few numbers of each labelled row."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from outfold.columns.kinds import read_times
from outfold.columns.oddities import Oddities
from outfold.ensembles.inputs.baseline import Baseline, baseline_values
from outfold.ensembles.inputs.batch import Batch
from outfold.ensembles.inputs.grouping import Grouping
from outfold.ensembles.inputs.rows import check_exposed, read_weights
from outfold.ensembles.model.postprocessing.base import Prediction
from outfold.ensembles.model.training_summary import GROUP, TIME
from outfold.ensembles.monitoring.contenders import Classes, Contender
from outfold.ensembles.monitoring.drift import DriftCounter
from outfold.ensembles.monitoring.job import NONE, ScoreJob
from outfold.ensembles.monitoring.outcomes import TargetReader
from outfold.notes import WARNING
from outfold.reports.wording import counted
from outfold.tables.reading import new_rows_in_pieces, read_new_rows
from outfold.tables.table import Table, loosely
from outfold_tasks.errors import InputError
from outfold_tasks.metrics.base import Metric, Observed
from outfold_tasks.values import Array

WEIGHT = "weight"
WITHOUT = {
    WEIGHT: "every row counts once, and the scores may not be comparable with the claims",
    GROUP: "rows count as independent, and the intervals may be too narrow",
    TIME: "rows count as independent, and the intervals may be too narrow",
}


@dataclass(frozen=True)
class Labelled:
    """The rows that can be scored."""

    observed: Observed
    # By model: of the shared classes, or for one unit of exposure.
    predictions: dict[str, Prediction]
    baselines: list[Baseline]
    by: list[Grouping]
    marks: Array  # of these, among the rows that have weight


class Reader:
    def __init__(
        self, job: ScoreJob, contenders: list[Contender], classes: Classes, metric: Metric
    ) -> None:
        self._job, self._contenders, self._classes, self._metric = job, contenders, classes, metric
        self._targets = TargetReader(contenders[0].model, metric, classes)
        self._roles: dict[str, str] = {}  # the file's own name for each column that it has
        self._by: dict[str, list[pa.ChunkedArray]] = {}
        self._kept: dict[tuple[str, str], list[Array]] = defaultdict(list)  # by kind and name
        self._weightless = 0
        self.rows, self.source = 0, ""
        self.oddities = {contender.name: Oddities() for contender in contenders}
        self.counters = {
            contender.name: DriftCounter(contender.model, summary)
            for contender in contenders
            if (summary := contender.model.training)
        }

    def read(self, notes: list[str]) -> None:
        for table in self._pieces(notes):
            if not self.source:
                self.source = table.name
                self._find_columns(table, notes)
            self.rows += len(table)
            self._add(table)
        if self._weightless == self.rows:
            raise InputError(f"The weight is 0 in every row of {self.source}. Check --weight.")
        if self._weightless:
            notes.append(f"Left out {counted(self._weightless, 'row')} of weight 0.")
        notes += self._targets.conclude(self.source)

    def keys(self, role: str) -> Array | None:
        """[row that has weight] its GROUP as a number from 0, or its TIME; None with no such column."""
        if not (values := self._kept.pop((role, ""), None)):
            return None
        keys = np.concatenate(values)
        return keys if role == TIME else pd.factorize(keys)[0]

    def has_group_of(self, contender: Contender) -> bool:
        """Whether the file has the column by which that model's training rows were grouped."""
        trained = contender.column_for(GROUP)
        return bool(trained) and loosely(self._roles.get(GROUP, "")) == loosely(str(trained))

    def labelled(self, notes: list[str]) -> Labelled | None:
        """None if no row has a target. It takes over what was kept, so call it once."""
        if ("target", "") not in self._kept:
            return None
        target = self._whole("target")
        weights = self._whole(WEIGHT) if WEIGHT in self._roles else np.ones(len(target))
        exposure = self._whole("exposure") if ("exposure", "") in self._kept else None
        observed = Observed(target, weights / weights.mean(), exposure)
        predictions = {}
        for name in (contender.name for contender in self._contenders):
            bounds = None
            if ("low", name) in self._kept:
                bounds = self._whole("low", name), self._whole("high", name)
            predictions[name] = Prediction(self._whole("predicted", name), bounds)
        baselines = [
            Baseline.of(name, self._whole("baseline", name), self._metric, observed, notes)
            for name in dict.fromkeys(self._job.baseline)
        ]
        by = [self._grouping(name, len(target)) for name in self._by]
        return Labelled(observed, predictions, baselines, by, self._whole("marks"))

    def _pieces(self, notes: list[str]) -> Iterator[Table]:
        job, id_name = self._job, self._contenders[0].model.id
        if isinstance(job.file, Path):
            yield from new_rows_in_pieces(job.file, job.file_options, id_name, notes)
        else:
            yield read_new_rows(job.file, job.file_options, id_name, notes)

    def _find_columns(self, table: Table, notes: list[str]) -> None:
        job, first = self._job, self._contenders[0]
        if table.lookup(target := first.model.target):
            self._roles["target"] = table.find(target, "the target")
        elif job.baseline or job.by or job.metric:
            table.find(target, "the target, which --baseline, --by and --metric need")
        else:
            notes.append(f"{table.name} has no column {target!r}, so only its drift is measured.")
        self._by = {table.find(name, "--by"): [] for name in job.by}
        for option, names in (("--by", job.by), ("--baseline", job.baseline)):
            if names and self._roles["target"] in map(table.lookup, names):
                raise InputError(f"{target!r} cannot be both the target and {option}.")
        for role in WITHOUT:
            given = getattr(job, role)
            trained = next(filter(None, (c.column_for(role) for c in self._contenders)), None)
            if given and (given != NONE or table.lookup(given)):
                self._roles[role] = table.find(given, f"--{role}")
            elif not given and trained and table.lookup(trained):
                self._roles[role] = table.find(trained, f"--{role}")
            elif not given and trained and "target" in self._roles:
                notes.append(
                    f"{WARNING}{table.name} lacks {trained!r}, the --{role} of training, so "
                    f"{WITHOUT[role]}. Add it, or give --{role} {NONE}."
                )
            elif not given and role == GROUP and first.model.id and table.lookup(first.model.id):
                self._roles[role] = table.find(first.model.id, "the id")  # it may repeat

    def _add(self, table: Table) -> None:
        if weight := self._roles.get(WEIGHT):
            counts = read_weights(table, weight, required=False) != 0  # as training left them out
            self._weightless += int(np.count_nonzero(~counts))
            if not len(table := table.take(counts)):
                return
        batches = [c.predictor.read(table, self.oddities[c.name]) for c in self._contenders]
        self._add_keys(table)
        exposure = batches[0].exposure if self._metric.degree is not None else None
        marks = self._add_outcomes(table, exposure)
        for contender, batch in zip(self._contenders, batches, strict=True):
            counter = self.counters.get(contender.name)
            if not (counter or marks.any()):
                continue
            blend = contender.predictor.ensemble.blend(batch)
            if counter:
                counter.add(batch, blend)
            if marks.any():
                prediction = contender.predictor.ensemble.post_process(blend, batch)
                self._add_prediction(contender.name, prediction, batch, exposure, marks)

    def _add_keys(self, table: Table) -> None:
        if name := self._roles.get(GROUP):
            self._kept[GROUP, ""].append(_hashes(table, name))
        if name := self._roles.get(TIME):
            columns = (column for each in self._contenders for column in each.model.columns)
            order = next((c.order for c in columns if table.lookup(c.name) == name), None)
            self._kept[TIME, ""].append(read_times(table, name, order))

    def _add_outcomes(self, table: Table, exposure: Array | None) -> Array:
        """Returns the marks of the rows that can be scored."""
        if "target" not in self._roles:
            return np.zeros(len(table), bool)
        target = self._targets.read(table, self._roles["target"])
        marks = ~np.isnan(target)
        columns = {("target", ""): target}
        if exposure is not None:
            check_exposed(table, str(self._contenders[0].model.exposure), exposure, target, marks)
            marks &= exposure > 0
            columns["exposure", ""] = exposure
        self._kept["marks", ""].append(marks)
        if not marks.any():
            return marks
        if name := self._roles.get(WEIGHT):
            columns[WEIGHT, ""] = read_weights(table, name, required=marks)
        for name in self._job.baseline:
            values = baseline_values(table, name, self._metric, self._classes.labels, marks)
            columns["baseline", name] = values
        for key, values in columns.items():
            self._kept[key].append(values[marks])
        for name, pieces in self._by.items():
            written = table.written(name)
            cells = pa.DictionaryArray.from_arrays(
                written.codes[marks].astype(np.int32), written.levels
            )
            pieces.append(cells)
        return marks

    def _add_prediction(
        self, name: str, prediction: Prediction, batch: Batch, exposure: Array | None, marks: Array
    ) -> None:
        """For one unit of `exposure`, which may not be this model's own."""
        values = prediction.values[marks]
        if batch.exposure is not exposure:
            values = batch.amounts(prediction.values)[marks]
            values = values if exposure is None else (values.T / exposure[marks]).T
        self._kept["predicted", name].append(self._classes.aligned(name, values))
        for end, bound in zip(("low", "high"), prediction.bounds or (), strict=False):
            self._kept[end, name].append(bound[marks])

    def _whole(self, kind: str, name: str = "") -> Array:
        return np.concatenate(self._kept.pop((kind, name)))

    def _grouping(self, name: str, rows: int) -> Grouping:
        cells = pa.chunked_array([piece.dictionary_decode() for piece in self._by[name]])
        table = Table(self.source, {name: cells}, np.arange(rows), self._job.file_options)
        columns = (column for each in self._contenders for column in each.model.columns)
        is_codes = any(c.kind == "category" and table.lookup(c.name) for c in columns)
        return Grouping.read(table, name, is_codes)


def _hashes(table: Table, name: str) -> Array:
    """[row] 64 bits that rows share if they have one value, in any piece. A blank is like no other."""
    cells = table.columns[name]
    if pa.types.is_integer(cells.type):
        hashes, is_blank = cells.fill_null(0).to_numpy().astype(np.uint64), cells.is_null()
    else:
        written = table.written(name)
        texts = written.levels.to_numpy(zero_copy_only=False)
        hashes = pd.util.hash_array(texts, categorize=False)[written.codes]
        is_blank = (texts == "")[written.codes]
    return np.where(is_blank, pd.util.hash_array(table.lines), hashes)
