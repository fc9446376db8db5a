"""The migration of a fold's model, and of a model's settings, from format 2."""

from outfold_tasks.records import Json, Packed


def upgrade_json(name: str, old: Json) -> Json:
    if name != "result.json" or "models" not in old:
        return old
    models = {
        title: model | {"settings": _settings(model["settings"])} if "settings" in model else model
        for title, model in old["models"].items()
    }
    return old | {"models": models}


def _settings(old: Json) -> Json:
    """Each derived feature had a key of its own."""
    settings, transformers = dict(old), {}
    if entities := settings.pop("entities", None):
        transformers["entities"] = entities
    if settings.pop("ratios", False):
        transformers["ratios"] = []
    if (trend := settings.pop("trend", None)) is not None:
        transformers["trend"] = [trend]
    settings.pop("layer", None)
    if rounds := settings.pop("most_rounds", None):
        settings["max_rounds"] = rounds
    return settings | {"transformers": transformers}


def upgrade_fold(old: Packed) -> Packed:
    """Each derived feature had a field of its own, and crosses were part of a learner's encoder."""
    values = dict(old.values)
    derivation, saved = values.pop("derivation", {}), values["saved"]
    encoder = dict(saved["values"].get("encoder", {}))
    if encoder:
        values["saved"] = saved | {"values": saved["values"] | {"encoder": encoder}}
    crosses = [
        cross | {name: saved["arrays"][cross[name]] for name in ("keys", "means", "counts")}
        for cross in encoder.pop("crosses", [])
    ]
    fields = {
        "text": derivation.get("texts") and {"columns": derivation["texts"]},
        "entities": derivation.get("entities") and {"entities": derivation["entities"]},
        "ratios": derivation.get("ratios"),
        "crosses": crosses and {"crosses": crosses},
        "trend": derivation.get("trend"),
    }
    transformers = [{"kind": kind, "fields": given} for kind, given in fields.items() if given]
    return Packed(values | {"transformers": transformers}, old.arrays)
