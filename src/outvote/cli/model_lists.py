"""Several models, and what is known about them, from their spelling on the command line."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

from outvote.cli.given import family_named, model_named

MOST_IN_RANGE = 32  # candidates; a longer range is a typing error, and would take minutes to compile


def families_named(spelling: str, given: Sequence[str]) -> list[Any]:
    """Each "name=value" goes to the models that take it, and a range of values gives a family for each."""
    names = spelling.replace(",", " ").split()
    if not names:
        raise ValueError("Name the models to choose from, with commas: line,circle.")
    families, unused = [], set(given)
    for name in names:
        taken = [item for item in given if _takes(model_named(name), item.partition("=")[0].replace("-", "_"))]
        if len(names) > 1 and not _suffices(model_named(name), taken):
            taken = []  # in plane,cylinder, a max_angle belongs to the one whose normal or direction is given
        families += [family_named(name, items) for items in _expand(taken)]
        unused -= set(taken)
    if unused:
        raise ValueError(f"None of these models takes --given {min(unused)}.")
    return families


def _takes(model: Any, key: str) -> bool:
    return hasattr(model, "given") and not {key, f"{key}1"}.isdisjoint(inspect.signature(model.given).parameters)


def _suffices(model: Any, given: list[str]) -> bool:
    """Say whether these hold all that the model's `given` must have by keyword."""
    parameters = inspect.signature(model.given).parameters.values() if given else ()
    needed = {each.name for each in parameters if each.kind == each.KEYWORD_ONLY and each.default is each.empty}
    return needed <= {item.partition("=")[0].replace("-", "_") for item in given}


def _expand(given: list[str]) -> list[list[str]]:
    """Make one list for each value of a range such as "degree=1..5"."""
    for index, item in enumerate(given):
        if found := re.fullmatch(r"(.+=)(\d+)\.\.(\d+)", item):
            values = range(int(found[2]), int(found[3]) + 1)
            if not 0 < len(values) <= MOST_IN_RANGE:
                raise ValueError(f"A range must rise, and hold at most {MOST_IN_RANGE} values; got {item}.")
            return [[*given[:index], f"{found[1]}{value}", *given[index + 1 :]] for value in values]
    return [given]


def narrowest(families: Sequence[Any]) -> Any:
    """Choose the family that says most about the columns: a line takes any number of them, and a plane only three."""

    def flexibility(family: Any) -> int:
        shapes = [(width,) * len(family.inputs) for width in range(1, 5)]
        return sum(tuple(family.for_widths(shape).inputs.values()) == shape for shape in shapes)

    return min(families, key=flexibility)
