"""Formulas are made on first use. This module makes them all, for the wheel."""

from functools import cached_property
from typing import Any

from outvote.consensus.contract import Family
from outvote.consensus.formulas.evaluator import correction
from outvote.consensus.formulas.registry import compiled
from outvote.consensus.formulas.traced import Compiled
from outvote.consensus.search import scoring
from outvote.consensus.strategies.criteria import CRITERIA
from outvote.consensus.strategies.losses import LOSSES

LAZY_MEMBERS = [name for name, member in vars(Compiled).items() if isinstance(member, cached_property)]


def compile_ahead(family: Family[Any]) -> None:
    """Make every formula that a family, its simpler ones and the named methods can call for."""
    for loss in filter(None, [*LOSSES.values(), *(criterion.final_loss for criterion in CRITERIA.values())]):
        scoring.formulas(loss.gain)
    correction(compiled(family))
    _compile_members(family)


def _compile_members(family: Family[Any]) -> None:
    for name in LAZY_MEMBERS:
        if name != "parameters_after" or family.traces_to_model:
            getattr(compiled(family), name)
    if family.simpler is not None:
        _compile_members(family.simpler)
