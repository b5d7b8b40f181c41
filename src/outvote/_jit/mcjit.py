"""This module loads an object file of any platform, with LLVM's linker."""

import functools
from collections.abc import Iterable, Mapping

from llvmlite import binding


def place(object_file: bytes, links: Mapping[str, int], exports: Iterable[str]) -> dict[str, int]:
    """Put code into memory, and return the addresses of these names. One that it lacks has the address 0."""
    for link, address in links.items():
        binding.add_symbol(link, address)
    _engine().add_object_file(binding.ObjectFileRef.from_data(object_file))
    return {name: _engine().get_function_address(name) for name in exports}


@functools.cache
def _engine() -> binding.ExecutionEngine:
    binding.check_jit_execution()
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
