"""`ImplicitShapeModel` (Leibe, Leonardis and Schiele 2004): patches vote for where their object is."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from outvote._jit import kernel
from outvote._jit.signatures import F32_2D, F32_3D, I32_3D, ReadOnly
from outvote.hough.detection import Box, Detection
from outvote.hough.learned.codebook import (
    CELL,
    INDEX_BITS,
    LENGTH,
    MATCHES,
    PATCH,
    STRIDE,
    describe,
    learn_words,
    match,
    match_image,
)
from outvote.hough.learned.vote_learning import learn_votes, training_windows
from outvote.hough.options import as_sizes
from outvote.hough.peaks import find_peaks
from outvote.imaging.gray import as_unit_gray
from outvote.imaging.pyramids import resize
from outvote.io.files import PathLike, atomic_write
from outvote.io.tables import read_arrays

FORMAT_KEY, VERSION = "outvote_implicit_shape_model", 1
# Words in the codebook. Matching takes time in proportion.
WORDS = 512
# Patches that k-means sees: about a hundred for each word.
CLUSTERED_PATCHES = 60_000
# Pixels. Larger examples are reduced to this, which bounds the number of weights.
LARGEST_WINDOW = 6400
# The ratio of neighbouring scales. Training jitters its examples by half of it.
SCALE_STEP = 1.12
# The share of a box that may lie outside the image, as for an object that the border cuts.
OVERHANG = 0.16
# Log odds. Training gives weights near 1 and a bias near 10, and scores must fit in 32 bits.
LARGEST_WEIGHT = 1000
# Two boxes that share more of the smaller one are one object.
SAME_OBJECT = 0.5


class Hypothesis(NamedTuple):
    """A peak of the votes, with the patches in its window."""

    score: float
    box: Box
    nearest: np.ndarray  # (rows, columns, matches) words
    votes: np.ndarray  # the weight that each of those gave
    centers: np.ndarray  # (rows, columns, 2) in the image


@dataclass(frozen=True, eq=False)
class ImplicitShapeModel:
    """A detector for one kind of object, seen from one side. `train` or `load` makes one."""

    size: tuple[int, int]  # the width and height of the object at scale 1
    window: tuple[int, int]  # the same, as the patches see it
    words: np.ndarray = field(repr=False)  # the codebook: a descriptor in each row
    votes: np.ndarray = field(repr=False)  # (word, row, column): its weight at that displacement from the box's corner
    bias: float = field(repr=False)
    occurrences: np.ndarray = field(repr=False)  # (example, row, column): the words of the examples that had a mask
    masks: np.ndarray = field(repr=False)  # (example, height, width)

    def __post_init__(self) -> None:
        """Kernels index each array by the others' sizes, so all must agree."""
        if not np.isfinite([self.size, self.window]).all():
            raise ValueError("The size and the window must be finite.")
        (width, height), (across, down) = map(int, self.size), map(int, self.window)
        places = (down - PATCH) // CELL + 1, (across - PATCH) // CELL + 1
        if not all((np.abs(numbers) < LARGEST_WEIGHT).all() for numbers in (self.words, self.votes, self.bias)):
            raise ValueError("The words, the votes or the bias are out of range.")
        words = np.array(self.words, np.float32).reshape(-1, LENGTH)
        if min(width, height, *places) < 1 or not MATCHES <= len(words) <= INDEX_BITS + 1:
            raise ValueError("The size, the window or the number of words is out of range.")
        votes = np.array(self.votes, np.float32, order="C").reshape(len(words), *places)
        masks = np.array(self.masks, bool).reshape(-1, down, across)
        occurrences = np.reshape(self.occurrences, (len(masks), *places))
        vars(self).update(size=(width, height), window=(across, down), words=words, votes=votes, bias=float(self.bias))
        vars(self).update(occurrences=occurrences, masks=masks)

    @classmethod
    def train(
        cls,
        positives: Iterable[Any],
        negatives: Iterable[Any],
        *,
        masks: Iterable[Any] | None = None,
        mirror: bool = True,
        seed: int = 0,
    ) -> Self:
        """Learn a codebook of patches, and their votes.

        Args:
            positives: Images cropped to the object. They are brought to their median size.
            negatives: Images of any size without it.
            masks: For each positive, an image that is true or bright on the object, for `figure_ground`.
            mirror: Whether the object's mirror image counts too.
            seed: The same examples and seed give the same model.
        """
        objects, backgrounds = list(map(as_unit_gray, positives)), list(map(as_unit_gray, negatives))
        if not objects or not backgrounds:
            raise ValueError(
                f"Training needs both kinds of image, not {len(objects)} positives and {len(backgrounds)} negatives."
            )
        height, width = (int(side) for side in np.median([image.shape for image in objects], axis=0))
        shrink = min(math.sqrt(LARGEST_WINDOW / (width * height)), 1)
        window = CELL * round(width * shrink / CELL), CELL * round(height * shrink / CELL)
        if min(window) < PATCH + CELL:
            raise ValueError(
                f"Positives of {width}×{height} are too small or narrow: a side needs {PATCH + CELL} pixels."
            )
        figures = _as_figures(masks, objects, window)
        objects, random = [resize(image, window, "bilinear") for image in objects], np.random.default_rng(seed)
        chosen = random.permutation(len(objects))[: CLUSTERED_PATCHES * CELL**2 // math.prod(window) + 1]
        views = [objects[index][:, ::side] for index in chosen for side in (1, -1)[: 1 + mirror]]
        words = learn_words(np.concatenate([describe(view, CELL).reshape(-1, LENGTH) for view in views]), WORDS, random)
        votes, bias = learn_votes(training_windows(objects, backgrounds, mirror, random), words)
        masked = [
            (image[:, ::side], figure[:, ::side])
            for image, figure in zip(objects, figures, strict=False)
            for side in (1, -1)[: 1 + mirror]
        ]
        occurrences = np.array([match(describe(image, CELL), words)[0][..., 0] for image, _ in masked], np.int16)
        stacked = np.array([figure for _, figure in masked], bool).reshape(-1, *window[::-1])
        return cls((width, height), window, words, votes, bias, occurrences.reshape(-1, *votes.shape[1:]), stacked)

    def detect(
        self, image: Any, *, scales: float | tuple[float, float] = (0.7, 2.5), min_score: float = 0.0
    ) -> list[Detection[Box]]:
        """Find the objects, best first. A score is the log odds of an object; the support is the patches in favour.

        Args:
            image: A grey or colour image.
            scales: The object's size as a multiple of `size`: one number, or a range.
            min_score: The least score. Below zero, more objects are found, and more mistaken.
        """
        return [
            Detection(one.box, one.score, one.centers[one.votes.sum(axis=2) > 0])
            for one in self._search(as_unit_gray(image), scales, min_score)
        ]

    def figure_ground(
        self, image: Any, *, scales: float | tuple[float, float] = (0.7, 2.5), min_score: float = 0.0
    ) -> np.ndarray:
        """Give each pixel the probability that it belongs to an object that `detect` finds."""
        if not len(self.masks):
            raise ValueError("This model was trained without masks, so it has no figure-ground map.")
        gray = as_unit_gray(image)
        figure = np.zeros(gray.shape, np.float32)
        for one in self._search(gray, scales, min_score):
            zoom = np.array([self.window[1] / one.box.height, self.window[0] / one.box.width])
            offset = (0.5 - np.array([one.box.y, one.box.x])) * zoom - 0.5
            placed = scipy.ndimage.affine_transform(
                self._figure(one), zoom, offset, gray.shape, order=1, mode="grid-constant"
            )
            np.maximum(figure, placed, out=figure)
        return figure

    def save(self, path: PathLike) -> None:
        """Write a versioned .npz file of plain arrays."""
        with atomic_write(path) as stream:
            np.savez_compressed(stream, **dict[str, Any](vars(self), **{FORMAT_KEY: VERSION}))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote."""
        arrays = read_arrays(path)
        if FORMAT_KEY not in arrays:
            raise ValueError(f"{path} is not an implicit shape model.")
        if not np.array_equal(arrays[FORMAT_KEY], VERSION):
            raise ValueError(f"{path} has format version {arrays[FORMAT_KEY]}; upgrade outvote to read it.")
        if missing := [each.name for each in fields(cls) if each.name not in arrays]:
            raise ValueError(f"The model in {path} is damaged: {missing[0]} is missing, or holds pickled objects.")
        try:
            return cls(**dict[str, Any]((each.name, arrays[each.name]) for each in fields(cls)))
        except (TypeError, ValueError) as error:
            raise ValueError(f"The model in {path} is damaged: {str(error).rstrip('.')}.") from None

    def _search(self, gray: np.ndarray, scales: Any, min_score: float) -> list[Hypothesis]:
        low, high = as_sizes("scales", (scales, scales) if np.isscalar(scales) else scales)
        if low * self.size[0] < self.window[0] / 4:
            raise ValueError(f"scales start at {low}, where the object has too few pixels to be recognized.")
        steps = np.geomspace(low, high, math.ceil(math.log(high / low, SCALE_STEP)) + 1)
        return _resolve([one for scale in steps for one in self._vote(gray, scale, min_score)], min_score)

    def _vote(self, gray: np.ndarray, scale: float, min_score: float) -> list[Hypothesis]:
        extent, window = np.array(gray.shape[::-1]), np.array(self.window)
        reduced = np.maximum(np.rint(extent * window / self.size / scale), 1).astype(int)
        margin, pixel = np.rint(OVERHANG * window / STRIDE).astype(int) * STRIDE, extent / reduced
        if (reduced + 2 * margin < window).any():
            return []
        padded = np.pad(resize(gray, reduced, "bilinear"), margin[::-1, None].repeat(2, axis=1), mode="edge")
        nearest, strengths = match_image(padded, self.words)
        rows, columns = map(np.asarray, np.indices(self.votes.shape[1:]))
        step = CELL // STRIDE
        scores = np.full(
            np.subtract(nearest.shape[:2], (step * rows.max(), step * columns.max())), self.bias, np.float32
        )
        _cast_votes(nearest, strengths, self.votes, scores)
        hypotheses = []
        # Where no patch is in favour, as on a blank wall, every place would be a peak.
        for row, column, _ in find_peaks(
            ((scores - max(min_score, self.bias)) * 1000).clip(0, 2**30).astype(np.int32), 1, 2
        ):
            patches = row + step * rows, column + step * columns
            votes = self.votes[nearest[patches], rows[..., None], columns[..., None]] * strengths[patches]
            corner = STRIDE * np.array([column, row]) - margin
            centers = (corner + CELL * np.dstack([columns, rows]) + PATCH / 2) * pixel - 0.5
            box = Box(*(corner * pixel).tolist(), *(window * pixel).tolist())
            hypotheses.append(Hypothesis(float(scores[row, column]), box, nearest[patches], votes, centers))
        return hypotheses

    def _figure(self, hypothesis: Hypothesis) -> np.ndarray:
        """Each vote in favour brings the masks of the examples in which its word stood at that place."""
        figure, total = self.masks.mean(axis=0) * 1e-3, np.full(self.masks.shape[1:], 1e-3)
        for row, column, rank in np.argwhere(hypothesis.votes > 0):
            examples = self.occurrences[:, row, column] == hypothesis.nearest[row, column, rank]
            if examples.any():
                down, across = slice(CELL * row, CELL * row + PATCH), slice(CELL * column, CELL * column + PATCH)
                figure[down, across] += hypothesis.votes[row, column, rank] * self.masks[examples, down, across].mean(
                    axis=0
                )
                total[down, across] += hypothesis.votes[row, column, rank]
        return figure / total


def _as_figures(
    masks: Iterable[Any] | None, objects: Sequence[np.ndarray], window: tuple[int, int]
) -> list[np.ndarray]:
    if masks is None:
        return []
    arrays = [np.asarray(mask) for mask in masks]
    if [mask.shape[:2] for mask in arrays] != [image.shape for image in objects]:
        raise ValueError("masks must have one mask for each positive, of the same height and width.")
    flat = (np.atleast_3d(mask)[..., :3].max(axis=2) for mask in arrays)
    return [resize((mask > mask.max() / 2).astype(np.float32), window, "bilinear") > 0.5 for mask in flat]


@kernel
def _cast_votes(nearest: I32_3D, strengths: F32_3D, votes: ReadOnly[F32_3D], scores: F32_2D) -> None:
    """Every patch adds its words' weights to the corners of the boxes that it could lie in."""
    step = CELL // STRIDE
    for y in range(len(nearest)):
        for x in range(nearest.shape[1]):
            first, stop = max((x - scores.shape[1]) // step + 1, 0), min(x // step + 1, votes.shape[2])
            for row in range(max((y - len(scores)) // step + 1, 0), min(y // step + 1, votes.shape[1])):
                corners = scores[y - step * row]
                for column in range(first, stop):
                    total = np.float32(0)
                    for rank in range(MATCHES):
                        total += (
                            strengths[y, x, rank]
                            * votes[np.uint32(nearest[y, x, rank]), np.uint64(row), np.uint64(column)]
                        )
                    corners[np.uint64(x - step * column)] += total


def _resolve(hypotheses: list[Hypothesis], min_score: float) -> list[Hypothesis]:
    """A patch belongs to one object: each hypothesis, best first, must stand without what better ones explain."""
    accepted: list[Hypothesis] = []
    for one in sorted(hypotheses, key=lambda one: -one.score):
        if any(_overlap(one.box, other.box) > SAME_OBJECT for other in accepted):
            continue
        taken = np.zeros(one.votes.shape[:2], bool)
        for box in (other.box for other in accepted):
            taken |= ((one.centers > (box.x, box.y)) & (one.centers < (box.x + box.width, box.y + box.height))).all(
                axis=2
            )
        score = one.score - max(float(one.votes[taken].sum()), 0.0)
        if score > min_score:
            accepted.append(one._replace(score=score, votes=one.votes * ~taken[..., None]))
    return sorted(accepted, key=lambda one: -one.score)


def _overlap(first: Box, second: Box) -> float:
    width = min(first.x + first.width, second.x + second.width) - max(first.x, second.x)
    height = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    return max(width, 0) * max(height, 0) / min(first.width * first.height, second.width * second.height)
