"""What every pipeline needs of its photos."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

Loaded = TypeVar("Loaded")

MOST_REASONS = 3  # files that an error message names; a folder of damaged files would fill the screen


class Unusable(NamedTuple):
    """A photo that is left out before it is compared with any other."""

    name: str
    reason: str


def load_or_explain(name: str, load: Callable[[], Loaded]) -> Loaded | Unusable:
    """Return what `load` gives. One damaged file must not end a run on many."""
    try:
        return load()
    except (OSError, ValueError, ImportError) as error:
        return Unusable(name, str(error))


def set_aside(photos: Iterable[Loaded | Unusable], left_out: dict[str, str]) -> Iterable[Loaded]:
    """Yield the usable photos, and note the others in `left_out`."""
    for photo in photos:
        if isinstance(photo, Unusable):
            left_out[photo.name] = photo.reason
        else:
            yield photo


def require_two(count: int, left_out: Mapping[str, str], demand: str) -> None:
    """Raise `ValueError` with this `demand` if fewer than two photos are usable."""
    if count < 2:
        raise ValueError(" ".join([f"{demand}, not {count}.", *list(left_out.values())[:MOST_REASONS]]))
