"""What detectors and matchers return."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

# Pixels. No image is as large, and float32 still holds the squares.
FARTHEST = np.float64(1e12)


class Rows:
    """Arrays of one length, which are indexed and joined together."""

    COLUMNS: ClassVar[dict[str, tuple[int | None, ...]]]  # each array's shape after its length; None for any width

    def __post_init__(self) -> None:
        """Kernels index one array by the rows of another, so all must agree."""
        fields = vars(self)
        for name, columns in self.COLUMNS.items():
            fields[name] = array = np.asarray(fields[name])
            wanted = (*np.shape(next(iter(fields.values())))[:1], *columns)
            fits = array.ndim == 1 + len(columns) and all(
                size > 0 if want is None else size == want for size, want in zip(array.shape, wanted, strict=True)
            )
            if array.dtype.kind not in "uif" or not fits:
                shape = ", ".join(["n", *(str(size or "k") for size in columns)])
                found = ", ".join(f"{key} {np.shape(value)}" for key, value in fields.items())
                raise ValueError(f"{name} must be numbers of shape ({shape}), with one n for all of: {found}.")

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: Any) -> Self:
        rows = [rows] if isinstance(rows, (int, np.integer)) else rows
        return type(self)(*(array[rows] for array in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def __repr__(self) -> str:
        return f"<{len(self)} {type(self).__name__}>"


@dataclass(frozen=True, eq=False, repr=False)
class Features(Rows):
    """The features of one image, strongest first. A slice, a mask or indices select some.

    Attributes:
        points: Pixels (x, y), with (0, 0) at the centre of the top-left pixel.
        descriptors: float32 rows of unit length, so that a dot product measures similarity.
        sizes: Each feature's diameter in pixels.
    """

    points: np.ndarray
    descriptors: np.ndarray
    sizes: np.ndarray
    COLUMNS = {"points": (2,), "descriptors": (None,), "sizes": ()}


@dataclass(frozen=True, eq=False, repr=False)
class Matches(Rows):
    """Features of two images, paired one to one. A slice, a mask or indices select some.

    Attributes:
        pairs: For each match, its row in the first and in the second `Features`; -1 for a patch that was followed.
        x1, x2: Its pixel in each image.
        quality: One minus the ratio of its descriptor distance to the runner-up's.
    """

    pairs: np.ndarray
    x1: np.ndarray
    x2: np.ndarray
    quality: np.ndarray
    COLUMNS = {"pairs": (2,), "x1": (2,), "x2": (2,), "quality": ()}

    @property
    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """`x1` and `x2`, as `fit` takes them."""
        return self.x1, self.x2


def check_points(points: np.ndarray, name: str) -> None:
    if not (np.abs(points) < FARTHEST).all():
        raise ValueError(f"{name} must be finite pixel coordinates.")
