"""These decorators make kernels. Their code comes from the wheel, from the cache, or else from Numba."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from outvote._jit import loader, shipped
from outvote._jit.signatures import describe, signatures_of
from outvote._jit.subkernels import Subkernel, frontend
from outvote._jit.targets import host

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Run a function as machine code, without the GIL. Its annotations declare its signature; see `signatures`.

    It may neither create nor return arrays.
    """
    return cast(Function, Kernel(function))


def subkernel(function: Function) -> Function:
    """Make a kernel that only other kernels may call. It is compiled as part of them, for whatever they pass."""
    return cast(Function, Subkernel(function))


def stage(function: Function) -> Function:
    """Make a kernel that others call without compiling a copy. It suits a large one, and must be at module level."""
    return cast(Function, Stage(function))


class Kernel(Subkernel):
    """Python may call it too. The first call puts the entry point into the slot, so later ones run no Python."""

    __slots__ = ("__call__",)

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.__call__ = self._first_call  # type: ignore[method-assign,misc]

    @functools.cached_property
    def signatures(self) -> list[tuple[Any, ...]]:
        return signatures_of(self.function)

    def name(self, index: int) -> str:
        """Return the name of the code for one of the signatures."""
        return f"{self.__module__}.{self.function.__qualname__}.{index}"

    def code(self, index: int) -> loader.Code:
        """Return the machine code for one of the signatures."""
        return shipped.load(self.name(index)) or self._compiled(index)

    def load(self) -> None:
        """Chain the entry points of all signatures, so that each hands on what it does not match."""
        with loader.lock:
            entry: Callable[..., Any] = self._refuse
            for index in reversed(range(len(self.signatures))):
                entry = loader.entry_point(self.code(index), self.__name__, entry)
            self.__call__ = entry  # type: ignore[method-assign,misc]

    def _compiled(self, index: int) -> loader.Code:
        from outvote._jit import codegen, store
        from outvote._jit.fingerprint import fingerprint

        key = store.key_of(self.name(index) + fingerprint(self))
        symbol = f"{self.name(index)}.{key}"
        return store.cached(key, lambda: codegen.generate(frontend().translate(self, index, symbol), symbol, host()))

    def _first_call(self, *arguments: Any, **keywords: Any) -> Any:
        self.load()
        return self(*arguments, **keywords)

    def _refuse(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords:
            return self(*inspect.signature(self.function).bind(*arguments, **keywords).args)
        wanted = " or ".join(f"({', '.join(map(describe, signature))})" for signature in self.signatures)
        raise TypeError(f"The kernel {self.__name__} takes {wanted}, not {_describe_value(arguments)}.")


class Stage(Kernel):
    """Kernels call it by address, so they depend on its signature alone."""

    is_called_by_address = True


def _describe_value(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_describe_value, value))})"
    if not isinstance(value, np.ndarray):
        return type(value).__name__
    layout, access = "" if value.flags.c_contiguous else "strided ", "" if value.flags.writeable else "read-only "
    return f"{access}{layout}{value.dtype}[{value.ndim}D]"
