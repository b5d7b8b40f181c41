"""This module holds the decorators that make kernels. They set every Numba flag, so that none is inherited."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, overload

import numba
from llvmlite import binding
from numba.core import caching, codegen, compiler, types
from numba.core.compiler_lock import global_compiler_lock

from outvote._jit import store
from outvote._jit.fingerprint import fingerprint
from outvote._jit.libraries import Packed
from outvote._jit.signatures import signatures_of

Function = TypeVar("Function", bound=Callable[..., Any])

# These flags give enough freedom to vectorize sums and fuse multiply-adds; NaN and infinity keep their meaning.
FAST_MATH = {"contract", "reassoc", "nsz"}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, allocates: bool) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, allocates: bool = False) -> Any:
    """Compile a function on its first call, keep the code on disk, and run it without the GIL.

    Its annotations declare its signature; see `signatures`. Only with `allocates` may it create or return
    arrays, which takes longer to compile.
    """
    if function is None:
        return functools.partial(kernel, allocates=allocates)
    dispatcher = _compile_lazily(function, _nrt=allocates, no_cpython_wrapper=False)
    dispatcher._cache = _Cache(dispatcher)
    _compile_as_declared(dispatcher)
    return dispatcher


def subkernel(function: Function) -> Function:
    """Make a kernel that only other kernels may call. It is optimized and stored with them, which saves time."""
    dispatcher = _compile_lazily(function, _nrt=False, no_cpython_wrapper=True, pipeline_class=_LinkOnly)
    dispatcher._insert = lambda *_: None  # there is no machine code for Python to call
    return dispatcher


def stage(function: Function) -> Function:
    """Make a kernel that others call without compiling a copy. It suits a large one, and must be at module level."""
    dispatcher: Any = kernel(function)
    compile_and_store = dispatcher.compile

    def compile_apart(signature: Any) -> Any:
        entry_point = compile_and_store(signature)
        for arguments, result in dispatcher.overloads.items():
            result.library.links = [
                _Link(function.__module__, function.__name__, arguments, result.fndesc.mangled_name)
            ]
            result.library._get_module_for_linking = lambda: binding.parse_assembly("")
        return entry_point

    dispatcher.compile = global_compiler_lock(compile_apart)
    return dispatcher


def _compile_as_declared(dispatcher: Any) -> None:
    """Make the first call compile the declared signatures, whatever its caller and its arguments are."""
    call_template = dispatcher.get_call_template

    @global_compiler_lock
    def compile_declared(*_: Any) -> Any:
        if dispatcher._can_compile:  # another thread may have come first
            for signature in signatures_of(dispatcher.py_func):
                dispatcher.compile(signature)
            dispatcher.disable_compile()
        return dispatcher

    def compiled_call_template(arguments: Any, keywords: Any) -> Any:
        compile_declared()
        return call_template(arguments, keywords)

    dispatcher._compile_for_args, dispatcher.get_call_template = compile_declared, compiled_call_template


class _Link(NamedTuple):
    """A link is a call to a stage. Its symbol is the one in the process that compiled the caller."""

    module: str
    name: str
    arguments: tuple[Any, ...]
    symbol: str

    def resolve(self) -> None:
        dispatcher = getattr(importlib.import_module(self.module), self.name)._compile_for_args()
        result = dispatcher.overloads[self.arguments]
        binding.add_symbol(self.symbol, result.library.get_pointer_to_function(result.fndesc.mangled_name))


def _links_of(library: Any) -> list[_Link]:
    if hasattr(library, "links"):
        return library.links
    return list(dict.fromkeys(link for callee in set(library._linking_libraries) for link in _links_of(callee)))


def _compile_lazily(function: Any, **flags: Any) -> Any:
    options: dict[str, Any] = {"fastmath": FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True, **flags}
    dispatcher = numba.njit(nogil=True, **options)(function)
    # Numba would compile a subkernel again for each constant that it is passed.
    specialize = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: specialize(tuple(map(types.unliteral, args)), keywords)
    return dispatcher


class _UnfinishedLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Do nothing, since the kernel that links this library optimizes it."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _LinkOnly(compiler.Compiler):
    """This compiler stops short of machine code, which Numba would generate again at every level of calls."""

    def compile_extra(self, function: Any) -> Any:
        def refuse(*_: Any) -> None:
            raise TypeError(f"{function.__name__} is a subkernel: only kernels can call it.")

        context = self.state.targetctx = self.state.targetctx.subtarget()
        context.get_executable = lambda *_: refuse
        self.state.library = _UnfinishedLibrary(context.codegen(), function.__qualname__)
        _name_after(function, store.key_of(fingerprint(function)))
        return super().compile_extra(function)


def _name_after(function: Any, key: str) -> None:
    """Append the key to a function's name, and so to its symbol, which different cached code must not share."""
    function.__qualname__ = f"{function.__name__}_{key[:12]}"


class _Cache(caching.NullCache):
    """This cache replaces Numba's, which misses edits to callees and is not safe from interrupted writes."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        self.name = dispatcher.py_func.__qualname__

    def key(self, signature: Any) -> str:
        return store.key_of(f"{self.dispatcher.__module__}.{self.name}{signature}{fingerprint(self.dispatcher)}")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        key = self.key(sig)
        _name_after(self.dispatcher.py_func, key)
        if self.dispatcher.targetoptions["_nrt"]:
            target_context.refresh()  # slow, and only code that makes arrays can need what it sets up
        if (stored := store.load(key)) is None:
            return None
        links, packed, rest = stored
        for link in links:
            link.resolve()
        result = compiler.CompileResult._rebuild(target_context, packed.without_bitcode(), *rest)
        packed.lend_bitcode(result.library)
        result.library.links = links
        return result

    def save_overload(self, sig: Any, data: Any) -> None:
        if not data.library.has_dynamic_globals:
            _, *rest, environments = data._reduce()
            # Loading an empty one of Numba's own would import its module for nothing, and with it SciPy's linalg.
            rest.append([one for one in environments if one.consts or not one.globals["__name__"].startswith("numba.")])
            store.save(self.key(sig), (_links_of(data.library), Packed.of(data.library), rest))

    def enable(self) -> None:
        """Do nothing, since the cache is always on."""
