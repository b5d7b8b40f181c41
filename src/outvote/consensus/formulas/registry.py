"""Families with equal keys share their formulas, which are compiled or read from the cache on first use."""

from collections.abc import Hashable
from typing import Any

from outvote.consensus.contract import Family, NumPyFamily
from outvote.consensus.formulas.interpreted import Interpreted
from outvote.consensus.formulas.traced import Compiled

_by_key: dict[Hashable, Compiled] = {}


def compiled(family: Family[Any]) -> Compiled:
    """Return the formulas of `family`."""
    if family.code is None:
        if isinstance(family, NumPyFamily):
            family.code = Interpreted(family, None)
        elif (known := _by_key.get(key := family.key)) is not None:
            family.code = known
        else:
            simpler = None if family.simpler is None else compiled(family.simpler)
            family.code = _by_key.setdefault(key, Compiled(family, simpler))
    return family.code


def compile_ahead(family: Family[Any] | None) -> None:
    """Compile every formula of a family and of its simpler ones, also those that few fits call for."""
    while family is not None:
        code = compiled(family)
        _ = code.completion, code.twinning, code.plain_errors, code.linearization
        family = family.simpler
