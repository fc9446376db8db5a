"""The target of new rows. Unlike training's, it may be blank, or of a class that no model knows."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from outfold.columns.measures import learn_measure, read_measured
from outfold.ensembles.inputs.targets import MAX_CLASSES, check_domain, class_named
from outfold.ensembles.model.saved_model import SavedModel
from outfold.ensembles.monitoring.contenders import Classes
from outfold.notes import WARNING
from outfold.reports.wording import counted
from outfold.tables.table import Table
from outfold_tasks.errors import InputError, some
from outfold_tasks.metrics.base import Metric
from outfold_tasks.values import Array

MAX_SPELLINGS = 10 * MAX_CLASSES


@dataclass
class TargetReader:
    """Reads the pieces of one file, and counts what it leaves out."""

    model: SavedModel
    metric: Metric
    classes: Classes
    blank: int = 0
    unknown: Counter[str] = field(default_factory=Counter)  # rows, by class
    known: Counter[int] = field(default_factory=Counter)

    def read(self, table: Table, name: str) -> Array:
        """[row] an amount, or a class's place among the labels. NaN for a row that cannot be scored."""
        return self._classes(table, name) if self.classes.labels else self._amounts(table, name)

    def conclude(self, source: str) -> list[str]:
        """Refuses a target whose classes are written otherwise than in training."""
        notes, target = [], self.model.target
        if self.blank:
            notes.append(f"Not scored: {counted(self.blank, 'row')} with no {target}.")
        for name in self.classes.places:
            if missed := [place for place in self.classes.unknown_to(name) if self.known[place]]:
                labels = some(repr(self.classes.labels[place]) for place in missed)
                notes.append(
                    f"{WARNING}{name} never learned {labels}, and is scored as giving that no chance."
                )
        if not (count := self.unknown.total()):
            return notes
        listed = some(f"{label!r} ({rows:,})" for label, rows in self.unknown.most_common())
        if count > self.known.total() or len(self.known) < 2:
            labels = some(map(repr, self.classes.labels), 10)
            raise InputError(
                f"The target {target!r} of {source} holds {listed}, but the classes in training were "
                f"{labels}. Write them as in the training table."
            )
        return [
            *notes,
            f"{WARNING}{source} has {counted(count, 'row')} of a class that no model has learned: "
            f"{listed}. The scores leave them out. Refit on rows that have it.",
        ]

    def _classes(self, table: Table, name: str) -> Array:
        written = table.labels(name)
        texts = written.levels.to_pylist()
        if len(texts) > MAX_SPELLINGS:
            raise InputError(
                f"The target {name!r} of {table.name} has over {MAX_SPELLINGS:,} different values, and "
                "was classes in training. Check that it is the right column."
            )
        labels = [
            unicodedata.normalize("NFKC", label) if isinstance(label, str) else label
            for label in self.classes.labels
        ]
        places = [class_named(text, labels) for text in texts]
        codes = np.array([*places, None], float)[written.codes]
        is_blank = written.codes < 0
        if None in places:  # a word such as n/a is a blank, unless it was a class
            numbers = table.likely_numbers(name)
            is_blank |= np.isnan(codes) & np.isnan(numbers.values) & ~numbers.junk
        self.blank += int(np.count_nonzero(is_blank))
        counts = np.bincount(written.codes[~is_blank], minlength=len(texts)).tolist()
        for text, place, count in zip(texts, places, counts, strict=True):
            if count and place is None:
                self.unknown[text] += count
            elif count and place is not None:
                self.known[place] += count
        return codes

    def _amounts(self, table: Table, name: str) -> Array:
        summary = self.model.training
        notation = summary.target_notation if summary else None
        measure = summary.target_measure if summary else learn_measure(table, name)
        if measure:
            numbers = read_measured(table, name, measure, notation).numbers
        else:
            numbers = table.numbers(name, notation)
        if len(unread := np.flatnonzero(numbers.junk)):
            raise table.gaps(name, "target", unread, f"in {measure}" if measure else "a number")
        is_known = ~np.isnan(numbers.values)
        check_domain(table, name, self.metric, numbers.values, is_known)
        self.blank += int(np.count_nonzero(~is_known))
        return numbers.values
