"""The migration from format 1. Nothing else knows how that format differs."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from outfold.tables.lines import FORMULA
from outfold_tasks.features.encoder import Encoder
from outfold_tasks.learners.xgboost.flat_trees import flatten
from outfold_tasks.records import Json, Packed, pack

if TYPE_CHECKING:
    import pandas as pd

MAE = {"name": "mae"}


def upgrade_json(name: str, old: Json) -> Json:
    if name == "result.json" and old["kind"] != "bandit":
        return old | {"metric": "mae"}
    if name == "model.json":
        return old | {"metric": MAE}
    return old


def upgrade_model(old: Packed) -> Packed:
    """A trained fold kept its learner's arrays beside its own, under names such as `table3`."""
    values, arrays = old.values, old.arrays
    features = range(len(arrays["importance"]))

    def present(name: str) -> str | None:
        return name if name in arrays else None

    if values["learner"] == "xgboost":
        import xgboost

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(arrays["booster"]))
        trees = pack(flatten(booster, Encoder([arrays.get(f"table{n}") for n in features])))
        saved, arrays = trees.values, trees.arrays
    else:
        expansions = [
            {kind: present(f"{kind}{n}") for kind in ("codes", "means", "curve")}
            | {"gaps": bool(arrays["gaps"][n]), "waves": values["waves"]}
            for n in features
        ]
        weights = {str(rounds): f"weights{rounds}" for rounds in values["checkpoints"]}
        inputs, *widths = values["sizes"]
        unscaled = np.ones(inputs, np.float32)
        arrays = arrays | {name: np.append(arrays[name], unscaled) for name in weights.values()}
        saved = {
            "expansions": expansions,
            "layout": {"inputs": inputs, "widths": widths, "activation": "relu"},
            "bounds": values["range"],
            "weights": weights,
        }
    model = {
        "learner": values["learner"],
        "decoder": {"transform": values["transform"]},
        "saved": {"values": saved, "arrays": {name: name for name in arrays}},
    }
    return Packed({"model": model}, arrays)


def read_predictions(path: Path, model: Json) -> "pd.DataFrame | None":
    """Only the CSV file was kept, whose ids had lost their type and been made safe."""
    import pandas as pd

    from outfold.tables.labels import WHOLE

    if not path.exists():
        return None
    text = pd.read_csv(path, dtype=str, na_filter=False)
    predictions = pd.DataFrame({model["target"]: text.iloc[:, -1].map(float)})
    if text.shape[1] > 1:
        ids = text.iloc[:, 0].map(_without_apostrophe)
        predictions.insert(
            0, model["id"], ids.astype(int if ids.str.fullmatch(WHOLE).all() else str)
        )
    return predictions


def _without_apostrophe(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell
