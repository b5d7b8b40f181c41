"""Families with the same arithmetic share their formulas, which are compiled or read from the cache on first use."""

from collections.abc import Hashable
from typing import Any

from outvote.consensus.contract import Family, NumPyFamily
from outvote.consensus.formulas.interpreted import Interpreted
from outvote.consensus.formulas.traced import Compiled, arithmetic_of, is_built_in

_by_key: dict[Hashable, Compiled] = {}


def compiled(family: Family[Any]) -> Compiled:
    """Return the formulas of `family`."""
    if family.code is None:
        family.code = Interpreted(family, None) if isinstance(family, NumPyFamily) else _shared(family)
    return family.code


def _shared(family: Family[Any]) -> Compiled:
    """Only a `key` that was written for the family's own class says all that shapes its formulas."""
    simpler = None if family.simpler is None else compiled(family.simpler)
    has_own_key = is_built_in(family) or "key" in vars(type(family))
    key = family.key if has_own_key else (type(family), arithmetic_of(family)), simpler
    return _by_key.get(key) or _by_key.setdefault(key, Compiled(family, simpler))
