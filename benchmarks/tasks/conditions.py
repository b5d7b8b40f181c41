"""Generated data with the flaws of everyday measurements.

The noise is always about `peers.NOISE`, so the peers' thresholds suit it. What varies is the size of the shape.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from peers import NOISE

SIDE = 1000  # of the generators' scenes


# Each of these spoils one array. It returns the new values, and which rows are no longer inliers.
def gaussian(random, values):
    return random.normal(values, NOISE), False


def heavy_tailed(random, values):
    return values + NOISE / 3**0.5 * random.standard_t(3, values.shape), False


def position(values):
    """From 0 to 1 along the column that varies most."""
    column = values[:, [values.std(axis=0).argmax()]]
    return (column - column.min()) / np.ptp(column)


def uneven(random, values):
    return random.normal(values, NOISE * (0.2 + 1.4 * position(values))), False


def rounded(random, values):
    return np.rint(random.normal(values, random.uniform(0, NOISE))), False


def bent(random, values):
    phases = position(values) + random.random(values.shape[1])
    return random.normal(values + 2**0.5 * NOISE * np.sin(2 * np.pi * phases), NOISE / 10), False


def moved(random, values, count, sigmas):
    step, rows = random.normal(size=values.shape[1]), np.arange(len(values)) < count
    return random.normal(values + np.outer(rows, step / np.linalg.norm(step) * sigmas * NOISE), NOISE), rows


def one_blunder(random, values):
    return moved(random, values, 1, random.uniform(50, 150))


def second_structure(random, values):
    return moved(random, values, random.uniform(0.15, 0.35) * len(values), random.uniform(15, 40))


def clipped(random, values):
    values, column = random.normal(values, NOISE), values.std(axis=0).argmax()
    limit = np.quantile(values[:, column], random.uniform(0.8, 0.9))
    beyond = values[:, column] > limit
    values[beyond, column] = limit
    return values, beyond


@dataclass(frozen=True)
class Condition:
    """Ranges are drawn from evenly in the logarithm."""

    rows: tuple[int, int] = (60, 2000)
    size: tuple[float, float] = (200, 2000)  # of the scene, in standard deviations of the noise
    outliers: float = 0.0
    spoil: Callable = gaussian
    origin: float = 0.0


CONDITIONS = {
    "10 to 16 rows": Condition(rows=(10, 16)),
    "One blunder in 12 to 20 rows": Condition(rows=(12, 20), size=(1000, 5000), spoil=one_blunder),
    "Noise of 1% to 2% of the scene": Condition(size=(50, 100)),
    "Rounded to whole numbers": Condition(size=(60, 300), outliers=0.1, spoil=rounded),
    "A slight bend, and little noise": Condition(outliers=0.1, spoil=bent),
    "Noise that grows eightfold": Condition(outliers=0.25, spoil=uneven),
    "Heavy tails": Condition(outliers=0.25, spoil=heavy_tailed),
    "Clipped at a sensor's limit": Condition(size=(100, 400), spoil=clipped),
    "A smaller structure alongside": Condition(size=(500, 3000), spoil=second_structure),
    "Five million units from the origin": Condition(outliers=0.1, origin=5e6),
    "60% outliers": Condition(rows=(200, 2000), outliers=0.6),
}


def draw(generate, condition, seed):
    """A scene whose `exact` holds the inliers alone, without their flaws. Only a map's second side is spoiled."""
    random = np.random.default_rng([seed, 1])
    rows, size = (np.exp(random.uniform(*np.log(span))) for span in (condition.rows, condition.size))
    scene = generate(round(rows), outliers=condition.outliers, noise=0, seed=seed)
    *given, values = (array * size * NOISE / SIDE for array in scene.data)
    values = values + condition.origin
    spoiled, lost = condition.spoil(random, values.reshape(len(values), -1))
    inliers = scene.inliers & np.logical_not(lost)
    exact = tuple(array[inliers] for array in (*given, values))
    # The true model is not scaled with its points, so only its type is still of use.
    return replace(scene, data=(*given, spoiled.reshape(values.shape)), exact=exact, inliers=inliers)
