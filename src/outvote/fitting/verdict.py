"""From the outcome of a search to a status, and the sentence that explains it."""

from typing import Any

from outvote.consensus.contract import Family
from outvote.consensus.searching.search import Search
from outvote.fitting.result import Status

# With fewer points than this many samples hold, even a true model can fail the test against chance.
FEW_SAMPLES = 4
AGREEING_SHARE = 2 / 3


def too_few_to_verify(search: Search) -> bool:
    """Whether most points agree on a model that the test against chance had no power to confirm."""
    found, size = search.found, search.family.sample_size
    if search.count <= size:
        return True
    small = search.count < FEW_SAMPLES * size
    return small and found.support >= AGREEING_SHARE * search.count and found.chance <= 0.25


def explain(
    status: Status, family: Family[Any], inliers: int, rows: int, unusable: int, remark: str = "", twinned: bool = False
) -> str:
    """The `reason` of a fit that had enough points to try."""
    name, support = family.name, f"{inliers:,} of {rows:,} {family.noun}"
    if status == "ok":
        sentence = f"The {name} fits {support}, which chance does not explain"
    elif status == "degenerate" and twinned:
        sentence = f"Two {name}s fit {support} equally well: {family.ambiguity}"
    elif status == "degenerate":
        sentence = f"The {name} is not determined: {f'it fits {support}, but ' if inliers else ''}{family.degeneracy}"
    elif status == "unverified":
        sentence = f"The {name} fits {support}, which does not rule out chance"
    elif inliers:
        sentence = f"No {name}: the best has {support}, which chance explains"
    else:
        sentence = f"No {name}: no sample of the {rows:,} {family.noun} gives one"
    return _end(f"{sentence}; {remark}" if remark else sentence, unusable)


def explain_shortage(family: Family[Any], distinct: int, unusable: int) -> str:
    """The `reason` of a fit that had too few points to try."""
    needs = f"it takes {family.sample_size} distinct {family.noun}"
    return _end(f"No {family.name}: {needs}, and there {'is' if distinct == 1 else 'are'} {distinct}", unusable)


def _end(sentence: str, unusable: int) -> str:
    if not unusable:
        return sentence + "."
    return f"{sentence} ({unusable:,} {'row has' if unusable == 1 else 'rows have'} NaN or infinity)."
