"""The decorators that make kernels. They set every Numba flag, so that none is inherited."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numba
from numba.core import caching, compiler, types

from outvote._jit import store
from outvote._jit.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorize sums and fuse multiply-adds; NaN and infinity keep their meaning.
FAST_MATH = {"contract", "reassoc", "nsz"}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, allocates: bool) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, allocates: bool = False) -> Any:
    """Compile a function on its first call, keep the code on disk, and run it without the GIL.

    Only with `allocates` may it create or return arrays, which takes longer to compile.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates)
    return _compile_lazily(function, _nrt=allocates, no_cpython_wrapper=False)


def subkernel(function: Function) -> Function:
    """A kernel that only other kernels may call. It compiles faster, having no way in from Python."""
    return _compile_lazily(function, _nrt=False, no_cpython_wrapper=True)


def _compile_lazily(function: Any, **flags: bool) -> Any:
    options: dict[str, Any] = {"fastmath": FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True, **flags}
    dispatcher = numba.njit(nogil=True, **options)(function)
    dispatcher._cache = _Cache(dispatcher)
    # Numba would compile a callee again for each constant that it is passed.
    specialize = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: specialize(tuple(map(types.unliteral, args)), keywords)
    return dispatcher


class _Cache(caching.NullCache):
    """Replaces Numba's cache, which misses edits to callees and is not safe from interrupted writes."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        self.name = dispatcher.py_func.__qualname__

    def key(self, signature: Any) -> str:
        return store.key_of(f"{self.dispatcher.__module__}.{self.name}{signature}{fingerprint(self.dispatcher)}")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        key = self.key(sig)
        # The symbol comes from this name. Code cached by different processes must not share one.
        self.dispatcher.py_func.__qualname__ = f"{self.name}_{key[:12]}"
        target_context.refresh()
        code = store.load(key)
        return code and compiler.CompileResult._rebuild(target_context, *code)

    def save_overload(self, sig: Any, data: Any) -> None:
        if not data.library.has_dynamic_globals:
            store.save(self.key(sig), data._reduce())

    def enable(self) -> None:
        """There is no switch: the cache is always on."""
