"""The similarity from an upright model to surveyed places, which may be few, in a row, without height, or wrong."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from outvote.geometry.procrustes import nearest_rotation
from outvote.models.transforms.similarity import Similarity

# The standard deviation of the images' own up, in radians. It decides what the places leave open, as along one street.
UP_DEVIATION = math.radians(3)
# Errors of GPS drift slowly, so many places tell the tilt no better than this many independent ones.
MOST_INDEPENDENT = 10
# Triples that least median of squares tries. They are all of ten places, or a good one among half blunders for sure.
TRIPLES = 120
# Places within this many median residuals of that fit go on to the test for blunders.
FIRST_LIMIT = 8.0
# The probability that the test names a blunder among places with normal errors.
FALSE_ALARM = 0.01
# Rounds in which the scale, the missing heights and the weight of the images' up follow the rotation.
ROUNDS = 4
# The numbers in a similarity.
FREEDOMS = 7


class Alignment(NamedTuple):
    """The map, the mask of the places that it used, and the standard deviation of their x and z in metres."""

    similarity: Similarity
    used: np.ndarray
    deviation: float


def align(model: np.ndarray, world: np.ndarray, least_deviation: float, height_factor: float) -> Alignment:
    """Fit three or more places, leaving out blunders by their deletion residuals (Baarda's data snooping).

    Args:
        model: The places in the model, whose y is about up.
        world: The same in metres; y may be NaN.
        least_deviation: Errors are taken to be at least this large, in metres.
        height_factor: Heights err this many times as much as x and z.
    """
    problem = _Problem(model, world, least_deviation, height_factor)
    used = problem.first_choice()
    while used.sum() > 3 and (blunder := problem.worst_blunder(used)) is not None:
        used[blunder] = False
    deviation = problem.deviation(used)
    return Alignment(problem.solve(used, deviation), used, deviation)


class _Problem:
    def __init__(self, model: np.ndarray, world: np.ndarray, least_deviation: float, height_factor: float) -> None:
        self.model, self.world, self.least_deviation, self.height_factor = model, world, least_deviation, height_factor
        self.weights = np.where(np.isnan(world), 0.0, (1.0, height_factor**-2, 1.0))

    def first_choice(self) -> np.ndarray:
        """Return the places near the fit of least median of squares."""
        count, generator = len(self.model), np.random.default_rng(0)
        if math.comb(count, 3) <= TRIPLES:
            triples = list(itertools.combinations(range(count), 3))
        else:
            triples = [tuple(generator.choice(count, 3, replace=False)) for _ in range(TRIPLES)]
        rank = min(count // 2 + 1, count - 1)  # the median of those beyond the triple
        squares = min((self.squares(np.array(triple)) for triple in triples), key=lambda each: np.sort(each)[rank])
        return squares <= FIRST_LIMIT**2 * max(np.sort(squares)[rank], self.least_deviation**2)

    def worst_blunder(self, used: np.ndarray) -> int | None:
        """Return the place whose deletion lowers the sum of squares beyond chance, by an F test."""
        from scipy.special import fdtrc

        squares = self.squares(used) * used
        suspects = np.argsort(-squares)[: min(used.sum(), MOST_INDEPENDENT)]  # a far place pulls the fit, and so hides
        rests = [used & (np.arange(len(used)) != suspect) for suspect in suspects]
        sums = [self.squares(rest)[rest].sum() for rest in rests]
        suspect, rest = int(suspects[np.argmin(sums)]), rests[np.argmin(sums)]
        own, spare = np.count_nonzero(self.weights[suspect]), self.spare(rest)
        ratio = max(squares.sum() - min(sums), 0) / own / self.deviation(rest) ** 2
        return suspect if fdtrc(own, spare, ratio) * used.sum() < FALSE_ALARM else None

    def spare(self, rows: np.ndarray) -> int:
        """Count the given numbers beyond those that the similarity absorbs."""
        heights = int(np.count_nonzero(self.weights[rows, 1]))
        return max(int(np.count_nonzero(self.weights[rows])) - FREEDOMS + max(3 - heights, 0), 1)

    def deviation(self, rows: np.ndarray) -> float:
        return max(math.sqrt(self.squares(rows)[rows].sum() / self.spare(rows)), self.least_deviation)

    def squares(self, rows: np.ndarray) -> np.ndarray:
        """Return the weighted squared residual of every place under the fit to some."""
        residuals = self.solve(rows, self.least_deviation)(self.model) - self.world
        return np.nansum(self.weights * residuals**2, axis=1)

    def solve(self, rows: np.ndarray, deviation: float) -> Similarity:
        """Umeyama's solution, with the images' up as one more pair of directions under Cauchy's loss."""
        model, world, weights = self.model[rows], self.world[rows], self.weights[rows]
        middle = np.nansum(weights * world, axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
        source, target = model - model.mean(axis=0), np.nan_to_num(world - middle)
        has_height, rotation = weights[:, 1] > 0, np.eye(3)
        scale = math.sqrt(np.sum(target**2) / (np.sum(source**2) + 1e-300))
        precision = min(MOST_INDEPENDENT / len(model), 1) / (self.height_factor * deviation) ** 2
        for _ in range(ROUNDS):
            heights = scale * source @ rotation[1]
            target[~has_height, 1] = (heights - heights[has_height].sum() / max(has_height.sum(), 1))[~has_height]
            products = precision * scale * target.T @ source
            products[1, 1] += 1 / (UP_DEVIATION**2 + 2 * (1 - rotation[1, 1]))
            rotation = nearest_rotation(products)
            turned = source @ rotation.T
            scale = np.sum(weights * turned * target) / (np.sum(weights * turned**2) + 1e-300)
        return Similarity(scale, rotation, middle + target.mean(axis=0) - scale * rotation @ model.mean(axis=0))


def residuals_of(names: list[str], model: np.ndarray, world: np.ndarray) -> dict[str, tuple[float, float, float]]:
    """Return, by name, each of the model's places less the given one."""
    return {name: (x, y, z) for name, (x, y, z) in zip(names, (model - world).tolist(), strict=True)}
