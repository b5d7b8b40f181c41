"""What all steps of the dense stage share: the views, their photos, and arrays that wait on disk."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from outvote.features.sources import Source
from outvote.fitting.parallel import cores, map_in_order
from outvote.io import progress
from outvote.reconstruction.dense.depth_maps import DepthMap
from outvote.reconstruction.dense.view_selection import select_views
from outvote.reconstruction.linking.photos import name_of
from outvote.reconstruction.result import Reconstruction, View

Item = TypeVar("Item")
Result = TypeVar("Result")

PIXELS_AT_ONCE = 12_000_000  # of the depth maps that all threads work on, each of which takes about 100 bytes
PHOTO_PIXELS_AT_ONCE = 72_000_000  # of the photos that all threads work on, each of which takes about 15 bytes


class Workspace:
    """Views are known by their numbers. Only a few views' arrays are in memory at a time, however many there are.

    Attributes:
        photos: The key frames' views, at their photos' own size.
        views: The same, at the size of their depth maps.
    """

    def __init__(self, model: Reconstruction, source: Source, pixels: float, folder: str, workers: int | None) -> None:
        self.photos = [view for view in model.views if view.key_frame]
        self.views = [_shrunk(view, pixels) for view in self.photos]
        self.points, self.source, self.folder = model.sparse.points, source, Path(folder)
        self.references = {each.number: each for each in select_views(self.views, self.points)}
        self.used = sorted(set(self.references).union(*(each.partners for each in self.references.values())))
        self.workers = _limited(workers, PIXELS_AT_ONCE, self.views)

    def __setitem__(self, key: tuple[str, int], array: np.ndarray) -> None:
        np.save(self._path(*key), array)

    def __getitem__(self, key: tuple[str, int]) -> np.ndarray:
        return np.load(self._path(*key))

    def _path(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}-{number}.npy"

    def depth_map(self, kind: str, number: int) -> DepthMap:
        return DepthMap.of(self.views[number], self[kind, number], self.references[number].baseline)

    def neighbours(self, kind: str, number: int) -> list[DepthMap]:
        return [self.depth_map(kind, other) for other in self.references[number].neighbours]

    def each(self, title: str, function: Callable[[int], Result], numbers: Iterable[int]) -> Iterator[Result]:
        """Yield a function's result for each view, computed on threads."""
        numbers = list(numbers)
        return progress(map_in_order(function, numbers, self.workers, chunk_size=1), title, len(numbers))

    def each_photo(
        self, title: str, function: Callable[[int, np.ndarray], Result], numbers: Iterable[int]
    ) -> Iterator[Result]:
        """Do the same with each view's photo, which is read anew."""
        wanted = {self.photos[number].name: number for number in numbers}
        shots = ((wanted[name], shot) for shot in self.source if (name := name_of(shot)) in wanted)
        workers = _limited(self.workers, PHOTO_PIXELS_AT_ONCE, self.photos)
        results = map_in_order(lambda each: function(each[0], each[1].read()), shots, workers, chunk_size=1)
        return progress(results, title, len(wanted))


def _shrunk(view: View, pixels: float) -> View:
    factor = min(math.sqrt(pixels / math.prod(view.size)), 1)
    width, height = (max(round(side * factor), 2) for side in view.size)
    return view.resized((width, height))


def _limited(workers: int | None, pixels: int, views: list[View]) -> int:
    return min(workers or cores(), max(pixels // max(math.prod(view.size) for view in views), 1))
