"""The inventory is read from the source, so a new kernel, model or formula needs no entry anywhere."""

import contextlib
import importlib
import inspect
import itertools
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import outvote as ov
from outvote._jit import Formula
from outvote._jit.kernels import Kernel
from outvote.consensus.contract import Family, Model, NumPyFamily
from outvote.consensus.estimator import compile_ahead

PACKAGE = Path(__file__).parents[1]
# Models are compiled for arrays with these numbers of columns. Others compile on first use.
WIDTHS = 1, 2, 3
# A parameter of `given` takes each of these values, which differ in the formulas that they lead to.
CAMERAS = [ov.Camera.pinhole(1.0, (0, 0)), ov.Camera([[1, 0, 0], [0, 1, 0], [0, 0, 1]], (0.1, 0, 0, 0))]
GIVEN: dict[str, list[Any]] = {
    "camera": CAMERAS,
    "camera1": CAMERAS,
    "principal_point": [(0, 0)],
    "degree": list(range(7)),
    "radii": [1.0, (1.0, 2.0)],
    "normal": [(0, 0, 1)],
    "direction": [(0, 0, 1)],
    "max_angle": [10.0],
    "normals": [True],
}


def kernels() -> list[Kernel]:
    """Return every kernel and stage, module by module."""
    return [value for value in _definitions("@kernel", "@stage") if isinstance(value, Kernel)]


def models() -> list[type[Model]]:
    """Return the class of every model."""
    classes = [value for value in _definitions("(Model)", ".family = ") if isinstance(value, type)]
    return [one for one in classes if issubclass(one, Model)]


def families() -> list[Family[Any]]:
    """Return a family for each different set of formulas that the library's models have."""
    found = {}
    for family in itertools.chain.from_iterable(map(_families_of, models())):
        shapes = [(width,) * len(family.inputs) for width in WIDTHS]
        for widths in (tuple(family.inputs.values()), *shapes):
            with contextlib.suppress(TypeError):  # it lacks its cameras
                sized = family.for_widths(widths)
                found[sized.key] = sized
    return [family for family in found.values() if not isinstance(family, NumPyFamily)]


def make_formulas() -> None:
    """Make the formulas of all families, and those that a function without parameters returns."""
    for family in families():
        compile_ahead(family)
    for value in _definitions("-> Formula"):
        if inspect.isfunction(inspect.unwrap(value)) and inspect.signature(value) == _MAKES_A_FORMULA:
            value()


_MAKES_A_FORMULA = inspect.Signature(return_annotation=Formula)


def _families_of(model: Any) -> Iterator[Family[Any]]:
    if hasattr(model, "family"):
        yield model.family
    if hasattr(model, "given"):
        names = [name for name in inspect.signature(model.given).parameters if name in GIVEN]
        for values in itertools.product(*([None, *GIVEN[name]] for name in names)):
            with contextlib.suppress(TypeError, ValueError):  # these arguments do not go together
                yield model.given(**{name: one for name, one in zip(names, values, strict=True) if one is not None})


def _definitions(*words: str) -> Iterator[Any]:
    """Yield what the modules with one of these words define. Others may need packages that a build lacks."""
    for module in _modules(words):
        yield from (
            value for value in list(vars(module).values()) if getattr(value, "__module__", "") == module.__name__
        )


def _modules(words: tuple[str, ...]) -> Iterator[ModuleType]:
    for path in sorted(PACKAGE.rglob("*.py")):
        if any(word in path.read_text(encoding="utf-8") for word in words):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            yield importlib.import_module(name.removesuffix(".__init__"))
