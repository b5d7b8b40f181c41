"""The view graph: a node for each photo, and a link for each pair whose matches a model confirms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from outvote.spatial.components import connected_components
from outvote.spatial.graphs import count_hops, strongest_tree

Pair = tuple[int, int]


class Link(NamedTuple):
    """The verified matches of two photos.

    Attributes:
        features: The positions of all features in each photo. The links of a photo share that array.
        matches: For each match, its row in each of `features`.
        matrix: A homography from the first photo to the second if `planar`, and else a fundamental matrix.
    """

    features: tuple[np.ndarray, np.ndarray]
    matches: np.ndarray
    matrix: np.ndarray
    planar: bool

    @property
    def strength(self) -> int:
        """The number of matches."""
        return len(self.matches)

    def points(self, rows: slice | np.ndarray = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Return where the matches, or some of them, are in each photo."""
        return self.features[0][self.matches[rows, 0]], self.features[1][self.matches[rows, 1]]


Links = Mapping[Pair, Link]


class SpanningTree(NamedTuple):
    """The strongest links that join all photos. `parents` lists each photo but the `root` after its own parent."""

    root: int
    parents: dict[int, int]


@dataclass(frozen=True)
class ViewGraph:
    """The links among `size` photos."""

    size: int
    links: Links

    def groups(self) -> np.ndarray:
        """Return, for each photo, the first one that links join it to."""
        return connected_components(self.size, *np.array(list(self.links), int).reshape(-1, 2).T)

    def without(self, pair: Pair) -> "ViewGraph":
        """Return the graph with one link less."""
        return ViewGraph(self.size, {other: link for other, link in self.links.items() if other != pair})

    def among(self, kept: np.ndarray) -> "ViewGraph":
        """Return the graph of the photos in a mask, which are numbered anew."""
        numbers = (np.cumsum(kept) - 1).tolist()
        links = {(numbers[a], numbers[b]): link for (a, b), link in self.links.items() if kept[a] and kept[b]}
        return ViewGraph(int(kept.sum()), links)

    def spanning_tree(self) -> SpanningTree:
        """Return the maximum spanning tree of a connected graph, grown from the photo in its middle."""
        strengths = self.strengths()
        hops = count_hops(strengths > 0)
        middle = int(np.lexsort((-strengths.sum(axis=1), np.sum(hops**2, axis=1)))[0])
        return SpanningTree(middle, strongest_tree(strengths, middle))

    def strengths(self) -> np.ndarray:
        """Return the symmetric matrix of the number of matches."""
        matrix = np.zeros((self.size, self.size))
        for pair, link in self.links.items():
            matrix[pair] = link.strength
        return matrix + matrix.T
