"""A kernel's fingerprint is a hash that changes whenever its machine code would."""

import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from outvote._jit.registers import LANES
from outvote._jit.signatures import kinds_of, result_of
from outvote._jit.structs import Struct
from outvote._jit.subkernels import Subkernel


def fingerprint(kernel: Subkernel) -> str:
    """Hash a kernel with every function and constant that is compiled into it, from any file."""
    reached = [kernel]
    digests = [_front_end()]
    for member in reached:
        digest, callees = _digest(member)
        digests.append(digest)
        reached += [callee for callee in callees if callee not in reached]
    return hashlib.sha256(b"".join(digests)).hexdigest()


@functools.cache
def _front_end() -> bytes:
    sources = [path.read_bytes() for path in sorted(Path(__file__).with_name("frontend").glob("*.py"))]
    settings = sys.version_info[:2], os.environ.get("NUMBA_BOUNDSCHECK"), LANES
    return hashlib.sha256(repr((sources, settings)).encode()).digest()


@functools.cache
def _digest(member: Subkernel) -> tuple[bytes, list[Subkernel]]:
    """Return the hash of one function alone, and those that it calls. Each of them is hashed only once."""
    parts = [_interface(member), *_describe(member.function, (), set())]
    callees = list(dict.fromkeys(part for part in parts if not (isinstance(part, str) or part.is_called_by_address)))
    text = "\n".join(part if isinstance(part, str) else _interface(part) for part in parts)
    return hashlib.sha256(text.encode()).digest(), callees


@functools.cache
def _interface(member: Subkernel) -> str:
    """Describe what a caller must know of a function."""
    result = result_of(member.function) if member.is_called_by_address else None
    code = member.function.__code__
    declared = type(member).__name__, member.__module__, member.__name__, code.co_varnames[: code.co_argcount]
    return "\n".join([repr(declared), *_describe((tuple(member.signatures), result), (), set())])


@functools.cache
def _layout(cls: Any) -> str:
    """Describe a struct, with those that it points to."""
    fields = tuple((name, *kinds_of(annotation)) for name, annotation in cls.__annotations__.items())
    return hashlib.sha256("\n".join([repr(cls), *_describe(fields, (), set())]).encode()).hexdigest()


def _describe(value: Any, attributes: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    if isinstance(value, Subkernel):
        yield value
    elif isinstance(value, type):
        yield _layout(value) if issubclass(value, Struct) else repr((value, getattr(value, "_fields", None)))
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
