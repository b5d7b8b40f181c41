"""This module optimizes LLVM IR for a target, and generates its machine code. It needs llvmlite alone."""

import functools
from typing import Any

from llvmlite import binding

from outvote._jit import elf
from outvote._jit.loader import ENTRY, LINK, Code
from outvote._jit.targets import Target


def generate(module: binding.ModuleRef, symbol: str, target: Target) -> Code:
    """Compile a module that defines the function `symbol`, and perhaps its entry point. The module is used up."""
    optimize(module, symbol, target)
    names = [value.name for value in (*module.functions, *module.global_variables) if value.is_declaration]
    links = tuple(name for name in names if name.startswith(LINK))
    object_file = _machine(target).emit_object(module)
    return Code(symbol, ("linux" in module.triple and elf.lay_out(object_file)) or object_file, links)


def optimize(module: binding.ModuleRef, symbol: str, target: Target) -> None:
    """Optimize a module in place, and hide all that it defines but `symbol` and its entry point."""
    machine = _machine(target)
    module.triple, module.data_layout = _triple(target), str(machine.target_data)
    (_run_passes if hasattr(binding, "create_pass_builder") else _run_legacy_passes)(module, machine)
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name not in (symbol, symbol + ENTRY):
            value.linkage = "internal"


def _triple(target: Target) -> str:
    return target.triple or binding.get_process_triple()


@functools.cache
def _machine(target: Target) -> binding.TargetMachine:
    """Return a code generator, whose code may be loaded at any address."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    features = ",".join([*(f"+{name}" for name in target.features), *target.tuning])
    relocation = "static" if target.architecture == "x86_64" else "default"
    platform = binding.Target.from_triple(_triple(target))
    return platform.create_target_machine(target.processor, features, opt=3, reloc=relocation, jit=True)


def _run_passes(module: binding.ModuleRef, machine: binding.TargetMachine) -> None:
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    # The vectorizer misses some of Numba's loops unless they are rotated first.
    early = binding.create_new_module_pass_manager()
    early.add_loop_rotate_pass()
    early.add_instruction_combine_pass()
    early.add_jump_threading_pass()
    early.run(module, binding.create_pass_builder(machine, options))
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


def _run_legacy_passes(module: binding.ModuleRef, machine: Any) -> None:
    """Numba 0.60 holds its users to llvmlite 0.43, which has only these."""
    passes = binding.create_module_pass_manager()
    machine.add_analysis_passes(passes)
    binding.create_pass_manager_builder().populate(passes)
    passes.run(module)
