"""Keeping a few of many models. Choosing is fitting, so held-out scores choose again without each fold."""

from collections.abc import Collection
from dataclasses import dataclass

from outfold.ensembles.blending import shares as standings
from outfold.ensembles.inputs.rows import Rows
from outfold_tasks.values import Array

MOST_MODELS = 14


@dataclass(frozen=True)
class Rivals:
    """Every model that was finished, kept or not."""

    rows: Rows
    oof: dict[str, Array]
    certain: list[str]  # those that are kept whatever their worth

    def shortlist(
        self, among: Collection[str] | None = None, rows: Array | None = None
    ) -> list[str]:
        oof = {name: values for name, values in self.oof.items() if among is None or name in among}
        if len(self.oof) - len(self.certain) <= MOST_MODELS:
            return list(oof)
        shares = standings.shares(self.rows, oof, rows)
        best = sorted(filter(shares.get, shares), key=lambda name: -shares[name])[:MOST_MODELS]
        return [name for name in oof if name in best or name in self.certain]
