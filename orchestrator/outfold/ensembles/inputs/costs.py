"""`--cost`: what it costs to miss a row of each class."""

import math

from outfold.ensembles.inputs.targets import Label, as_number, class_named
from outfold_tasks.errors import InputError, suggest


def read_costs(given: list[str], labels: list[Label], target: str) -> list[float] | None:
    """[class] from words such as bad=6. A class that is not named costs 1."""
    if not given:
        return None
    if not labels:
        raise InputError(
            f"--cost is for classes, and {target!r} is read as amounts. If it is classes, give --metric "
            "logloss. To make a miss on one side cost more, give a metric such as quantile:0.8."
        )
    costs: dict[int, float] = {}
    for text in given:
        name, _, number = text.rpartition("=")
        if not name.strip() or not 0 < (cost := as_number(number) or 0) < math.inf:
            raise InputError(
                f"--cost cannot be {text!r}. Give a class and a number above 0, as in {labels[-1]}=5."
            )
        if (place := class_named(name, labels)) is None:
            raise InputError(
                f"--cost names {name.strip()!r}, which is no class of {target!r}. "
                f"{suggest(name, map(str, labels))}"
            )
        if place in costs:
            raise InputError(f"--cost names the class {labels[place]!r} twice. Give it one cost.")
        costs[place] = cost
    return [costs.get(place, 1.0) for place in range(len(labels))]
