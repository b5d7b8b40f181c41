"""A kernel's fingerprint is a hash that changes whenever its machine code would."""

import functools
import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(function: Any) -> str:
    """Hash `function` with every function and constant that it reaches, in any file."""
    reached, digests = [function], []
    for member in reached:
        digest, callees = _digest(member)
        digests.append(digest)
        reached += [callee for callee in callees if callee not in reached]
    return hashlib.sha256(b"".join(digests)).hexdigest()


@functools.cache
def _digest(function: Any) -> tuple[bytes, list[Any]]:
    """Return the hash of one function alone, and the kernels that it calls. Each of those is hashed only once."""
    options = dict(getattr(function, "targetoptions", {}))
    options["fastmath"] = sorted(options.get("fastmath") or ())
    parts = [repr(sorted(options.items())), *_describe(getattr(function, "py_func", function), (), set())]
    callees = list(dict.fromkeys(part for part in parts if not isinstance(part, str)))
    text = "\n".join(part if isinstance(part, str) else f"{part.__module__}.{part.__name__}" for part in parts)
    return hashlib.sha256(text.encode()).digest(), callees


def _describe(value: Any, attributes: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    if hasattr(value, "py_func"):
        yield value
    elif isinstance(value, FunctionType):
        yield value.__name__
        if value not in seen and not value.__module__.startswith(("numpy", "numba")):
            seen.add(value)
            yield from _describe_function(value, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if (value, attributes) not in seen and value.__name__ not in ("numpy", "math"):
            seen.add((value, attributes))
            for name in attributes:
                yield from _describe(vars(value).get(name), attributes, seen)
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names, value.co_argcount))
        yield from _describe(value.co_consts, attributes, seen)
    elif isinstance(value, tuple):
        yield f"tuple of {len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _describe(item, attributes, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
    else:
        yield repr(value)


def _describe_function(function: FunctionType, seen: set[Any]) -> Iterator[Any]:
    names = tuple(_names_in(function.__code__))
    enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
    used = tuple(function.__globals__.get(name) for name in names)
    yield from _describe((function.__code__, function.__defaults__, enclosed, used), names, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
