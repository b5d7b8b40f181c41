"""This module runs Numba as far as LLVM IR. It sets every flag, and builds on Numba's private attributes."""

import functools
import inspect
from typing import Any

import numba
from llvmlite import binding
from numba.core import cgutils, codegen, compiler, types, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin

from outvote._jit import loader
from outvote._jit.frontend import intrinsics, registers
from outvote._jit.frontend.datatypes import numba_type
from outvote._jit.frontend.entry import entry_module
from outvote._jit.intrinsics import Intrinsic
from outvote._jit.kernels import Kernel, Stage
from outvote._jit.signatures import result_of
from outvote._jit.subkernels import Subkernel

# These flags give enough freedom to vectorize sums and fuse multiply-adds; NaN and infinity keep their meaning.
FAST_MATH = {"contract", "reassoc", "nsz"}
# Numba calls some functions of the C library through wrappers of its own, which are not there at run time.
C_FUNCTIONS = {
    f"numba_{name}{suffix}": f"{'tgamma' if name == 'gamma' else name}{suffix}"
    for name in ("gamma", "ldexp", "frexp")
    for suffix in ("", "f")
}


@global_compiler_lock
def translate(kernel: Kernel, index: int, symbol: str) -> binding.ModuleRef:
    """Return a module in which `symbol` is one signature of a kernel, with its entry point and all that it calls."""
    result = _dispatcher(kernel).overloads[tuple(map(numba_type, kernel.signatures[index]))]
    module = result.library._get_module_for_linking().clone()
    body = module.get_function(result.fndesc.mangled_name)
    body.name, body.linkage = symbol, "external"
    body.add_function_attribute("noinline")
    module.link_in(entry_module(result.target_context, result.signature, symbol))
    _drop_unused(module)
    for function in module.functions:
        function.name = C_FUNCTIONS.get(function.name, function.name)
        if not function.is_declaration:
            function.add_function_attribute("nounwind")
    for value in (*module.functions, *module.global_variables):
        if value.is_declaration and value.name.startswith(("numba_", "NRT_", "_numba")):
            raise TypeError(f"The kernel {kernel.__name__} needs {value.name}, which exists only inside Numba.")
        if value.name.startswith("numba.dynamic.globals"):
            raise TypeError(f"The kernel {kernel.__name__} holds the address of an object, such as a large array.")
    return module


@functools.cache
def type_of(callee: Subkernel) -> Any:
    """Return the type that Numba gives to the name of a kernel, a subkernel or an intrinsic."""
    if isinstance(callee, Intrinsic):
        generator = getattr(intrinsics, callee.__name__, None) or getattr(registers, callee.__name__)
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(generator)
    return _stage_type(callee) if isinstance(callee, Stage) else types.Dispatcher(_dispatcher(callee))


@functools.cache
def _dispatcher(callee: Subkernel) -> Any:
    flags: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(fastmath=FAST_MATH, error_model="numpy", pipeline_class=_LinkOnly, **flags)(callee.function)
    dispatcher._insert = lambda *_: None  # there is no machine code for Python to call
    # Numba would compile a subkernel again for each constant that it is passed.
    specialize = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: specialize(tuple(map(types.unliteral, args)), keywords)
    if isinstance(callee, Kernel):
        for signature in _declared(callee):
            dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


def _declared(kernel: Kernel) -> list[Any]:
    arguments = [tuple(map(numba_type, kinds)) for kinds in kernel.signatures]
    if not isinstance(kernel, Stage):
        return arguments
    result = result_of(kernel.function)
    return [typing.signature(types.none if result is None else numba_type(result), *kinds) for kinds in arguments]


def _stage_type(stage: Stage) -> Any:
    """Make calls to a stage from its declaration alone. The loader fills in its address."""
    signatures, parameters = _declared(stage), inspect.signature(stage.function)

    class Call(AbstractTemplate):
        key = stage

        def generic(self, arguments: Any, keywords: Any) -> Any:
            given = tuple(map(types.unliteral, parameters.bind(*arguments, **keywords).args))
            match = self.context.resolve_overload(stage, signatures, given, {})
            return match and match.replace(pysig=parameters)

    @lower_builtin(stage, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.call_conv.get_function_type(signature.return_type, signature.args)
        link = f"{loader.link_to(stage)}:{[one.args for one in signatures].index(signature.args)}"
        callee = cgutils.get_or_insert_function(builder.module, kind, link)
        status, result = context.call_conv.call_function(builder, callee, signature.return_type, signature.args, values)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return result

    cpu_target.target_context.refresh()
    return types.Function(Call)


def _drop_unused(module: binding.ModuleRef) -> None:
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, cpu_target.target_context.codegen()._pass_builder())


class _UnfinishedLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Do nothing, since `codegen` optimizes the whole kernel for each target."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LinkOnly(compiler.Compiler):
    """This compiler stops short of machine code, which Numba would generate again at every level of calls."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx = self.state.targetctx.subtarget()
        context.get_executable = lambda *_: object()  # Numba uses it only as a key
        self.state.library = _UnfinishedLibrary(context.codegen(), function.__qualname__)
        return super().compile_extra(function)
