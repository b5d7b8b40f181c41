"""The contract is what a kind of model tells the engine."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from outvote.numerics import Scalar, Vector, is_traced

ModelType = TypeVar("ModelType", covariant=True)


class Frame(NamedTuple):
    """The engine normalizes the data, and works on `(column - center) / scale`."""

    center: np.ndarray
    scale: np.ndarray


class Box(NamedTuple):
    """Two corners enclose the points, and `origin` is where their own coordinates are zero. All are in the frame."""

    low: Vector
    high: Vector
    origin: Vector


class Family(ABC, Generic[ModelType]):
    """All the models of one kind, and how to find one.

    Inside the engine a model is a flat vector of `size` numbers, in the normalized `Frame`, and a point is
    one row of all inputs side by side. `solve`, `residuals`, `step` and `complete` are plain arithmetic on
    them, with `numerics.where` in place of `if`. Each runs once, on symbols, and becomes SIMD code;
    derivatives are automatic. Numbers that vary between fits, such as a camera, must come through `known`.
    """

    name: str  # as in "No homography: ..."
    noun = "points"  # as in "9 of 412 matches"
    inputs: dict[str, int]  # the name and the number of columns of each array that `fit` takes

    sample_size: int  # points in a minimal sample
    size: int  # numbers in the model's vector
    freedoms: int  # numbers in a `step`
    codimension: int  # residuals for each point
    budget = 20_000  # samples drawn at most, by default
    has_response = False  # whether only the last column is noisy, as in a regression
    has_own_scales = False  # whether each place may be in other units, which `to_model` then undoes
    blob_thickness = 0.28  # the noise that a model leaves in a box of random points, over their standard deviation
    keeps_distances = False  # whether two right matches are as far apart on one side as on the other
    has_depth = False  # whether `inverse_depth` can choose between twins
    has_limits = False  # whether `step` holds numbers that have run into a limit; see `release`
    traces_to_model = False  # whether `to_model` is plain arithmetic too, and so may be compiled
    code: Any = None  # what the engine has made of it

    # The family that the data determine when they leave this one open, how many points off such a model
    # settle this one, and what it means for the user when they are missing.
    simpler: "Family[Any] | None" = None
    completion_size = 1
    degeneracy = ""
    # How many inliers `twins` takes, and what it means for the user when a twin fits as well.
    twin_size = 0
    ambiguity = ""
    # How many points `solve_usual` takes. With any, the family has a prior.
    usual_size = 0

    @abstractmethod
    def solve(self, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Return the models through the rows of `sample`: always as many, with NaN for those that do not exist."""

    @abstractmethod
    def residuals(self, model: Vector, point: Vector, known: Vector) -> Sequence[Scalar]:
        """Return `codimension` signed numbers, whose length is the distance from `point` to `model`."""

    @abstractmethod
    def step(self, model: Vector, delta: Vector, known: Vector) -> Vector:
        """Return the valid model that lies `delta` away from `model`; `model` itself for a zero `delta`."""

    @abstractmethod
    def to_model(self, model: np.ndarray, frame: Frame) -> ModelType:
        """Return the model as users see it, in the data's units. It has a flat vector `parameters`."""

    @abstractmethod
    def from_model(self, model: Any, frame: Frame) -> np.ndarray:
        """Undo `to_model`."""

    def complete(self, simpler: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Optionally return the models that contain `simpler` and pass through `completion_size` points off it."""
        return []

    def twins(self, model: Vector, sample: Vector, known: Vector) -> Sequence[Vector]:
        """Optionally return separate models that might fit too, were all inliers like these `twin_size`."""
        return []

    def prior_residuals(self, model: Vector, box: Box, known: Vector) -> Sequence[Scalar]:
        """With a `usual_size`, return how far `model` is from the usual ones, in standard deviations."""
        return []

    def solve_usual(self, sample: Vector, box: Box, known: Vector) -> Sequence[Vector]:
        """With a `usual_size`, return the usual models through so many points."""
        return []

    def inverse_depth(self, model: Vector, point: Vector, known: Vector) -> Scalar:
        """With `has_depth`, return one over the depth at which `model` puts the point, at any scale."""
        return 1.0

    def release(self, model: Vector, known: Vector) -> Vector:
        """With `has_limits`, return the model with each number that is held at a limit just inside it."""
        return model

    def is_plausible(self, model: Vector, point: Vector, error: Scalar, known: Vector) -> Scalar:
        """Optionally return False if a point must not vote for `model`, however small its squared distance `error`."""
        return True

    def linear_solution(self, points: np.ndarray, known: np.ndarray) -> np.ndarray | None:
        """Optionally return, in NumPy, the model of least algebraic error on all rows, for `method="least_squares"`."""
        return None

    def known(self, frame: Frame) -> Sequence[float]:
        """Optionally return numbers for the formulas that are given and not fitted, always as many."""
        return ()

    def for_widths(self, widths: tuple[int, ...]) -> "Family[ModelType]":
        """Optionally return the family for arrays with these numbers of columns, where several are possible."""
        return self

    def columns(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """Optionally return the arrays that formulas see, if some must be derived. Override `width` with it."""
        return arrays

    def __getstate__(self) -> dict[str, Any]:
        """Addresses mean nothing in another process, and a copy may be changed."""
        return {name: value for name, value in vars(self).items() if name != "code"}

    @property
    def key(self) -> Hashable:
        """Optionally name all that shapes the formulas. That spares each new instance a trace of them."""
        return type(self), self.traces_to_model, self.has_limits, *self.inputs.values()

    @property
    def derives_columns(self) -> bool:
        """Say whether `columns` changes anything."""
        return type(self).columns is not Family.columns

    @property
    def width(self) -> int:
        """A point has this many numbers."""
        return sum(self.inputs.values())

    @property
    def dimension(self) -> int:
        """Exact points lie on a manifold of this dimension."""
        return sum(self.inputs.values()) - self.codimension

    @property
    def places(self) -> Sequence[range]:
        """These are the columns of each position in a point. Points that share a place are not independent evidence."""
        return [range(*ends) for ends in pairwise(accumulate(self.inputs.values(), initial=0))]

    @cached_property
    def pairings(self) -> int:
        """A row was put together by this many pairings, which chance makes at random: 1 for a match, 0 for a point."""
        return len(self.places) - 1

    @cached_property
    def paired_from(self) -> int:
        """This is the first column that was paired with those before it."""
        return self.places[0].stop

    @cached_property
    def is_cluster(self) -> bool:
        """Say whether the inliers are meant to crowd in one spot."""
        return self.codimension == self.width

    @cached_property
    def is_surface(self) -> bool:
        """Say whether the inliers are meant to spread in more than one direction."""
        return self.width - self.codimension > 1

    @property
    def units(self) -> Sequence[int]:
        """Each column has a label of its unit. Residuals are in unit 0, and a negative one is left unscaled."""
        return [0] * self.width


class NumPyFamily(Family[ModelType]):
    """A family that is not traced. It sees the data in their own units, and each number of a model is a freedom."""

    roots: int  # solutions of a sample

    @abstractmethod
    def solve_samples(self, samples: Sequence[np.ndarray]) -> np.ndarray:
        """Return the models, with shape (samples, roots, size). Each array has a leading axis of samples."""

    @abstractmethod
    def measure(self, models: np.ndarray, data: Sequence[np.ndarray]) -> np.ndarray:
        """Return the residuals, with shape (models, rows, residuals of a row)."""

    @property
    def key(self) -> Hashable:
        return id(self)

    def known(self, frame: Frame) -> Sequence[float]:
        return [*frame.center, *frame.scale]

    def _untraced(self, *_: Any) -> Any:
        raise TypeError(f"This {self.name} runs in NumPy and cannot be traced.")

    solve = residuals = step = _untraced  # type: ignore[assignment]


class Model:
    """A frozen, fitted model. Its class stands for its `family` in `fit` and the other verbs."""

    family: ClassVar[Family[Any]]

    @property
    def parameters(self) -> np.ndarray:
        """These are all the model's numbers, field after field."""
        return np.concatenate([np.ravel(getattr(value, "parameters", value)) for value in vars(self).values()])

    def with_parameters(self, parameters: np.ndarray) -> Self:
        """Return a model like this one, with other `parameters`."""
        fields, start = {}, 0
        for name, value in vars(self).items():
            numbers = parameters[start : (start := start + np.size(getattr(value, "parameters", value)))]
            nested = isinstance(value, Model)
            fields[name] = value.with_parameters(numbers) if nested else numbers.reshape(np.shape(value))[()]
        return type(self)(**fields)

    def __post_init__(self) -> None:
        fields = vars(self)
        for name, value in fields.items():
            if isinstance(value, np.floating):
                fields[name] = float(value)
            elif isinstance(value, (np.ndarray, list, tuple)) and not is_traced(value):
                fields[name] = array = np.array(value, float)
                array.setflags(write=False)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and np.array_equal(self.parameters, other.parameters)

    def __hash__(self) -> int:
        return hash(tuple(self.parameters))
