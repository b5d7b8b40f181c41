"""This module converts machine code to and from the form in which it is stored."""

import functools
from typing import Any, NamedTuple

from llvmlite import binding
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys


class Packed(NamedTuple):
    """A packed library lists its symbols, since its bitcode is slow to parse and needed only to compile a caller."""

    name: str
    machine_code: bytes
    bitcode: bytes
    symbols: set[str]
    counts_references: bool  # with Numba's runtime, which is slow to set up

    @classmethod
    def of(cls, library: Any) -> "Packed":
        name, _, (machine_code, bitcode) = library.serialize_using_object_code()
        module = library._get_module_for_linking()
        values = *module.functions, *module.global_variables
        symbols = {value.name for value in values if not value.is_declaration}
        return cls(name, machine_code, bitcode, symbols, any("NRT_" in value.name.upper() for value in values))

    def without_bitcode(self) -> Any:
        """Announce the symbols, and give what Numba's `unserialize_library` takes."""
        if self.counts_references:
            rtsys.initialize(cpu_target.target_context)
        cpu_target.target_context.codegen()._engine._defined_symbols |= self.symbols
        return self.name, "object", (self.machine_code, _nothing())

    def lend_bitcode(self, library: Any) -> None:
        library._get_module_for_linking = functools.cache(lambda: binding.parse_bitcode(self.bitcode))


@functools.cache
def _nothing() -> bytes:
    return binding.parse_assembly("").as_bitcode()
