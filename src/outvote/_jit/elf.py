"""This module loads code on x86-64 Linux without LLVM, whose import would be a quarter of a command's time.

That code holds only whole 64-bit addresses, so linking it is a matter of writing those in.
"""

import ctypes
import functools
import mmap
import struct
from collections.abc import Mapping
from typing import NamedTuple

# These layouts and numbers are those of the System V ABI.
FILE_HEADER, SECTION = struct.Struct("<4s14xH20xQ12xH2x"), struct.Struct("<4xIQ8xQQIIQ8x")
SYMBOL, RELOCATION, ADDRESS = struct.Struct("<IBxHQ8x"), struct.Struct("<QIIq"), struct.Struct("<Q")
MAGIC, X86_64 = b"\x7fELF", 62
SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHF_ALLOC, STB_LOCAL, R_X86_64_64 = 2, 4, 8, 2, 0, 1
ITSELF = ""  # stands for the image's own address, where a symbol's name would


class Image(NamedTuple):
    """It holds an object file's sections as they lie in memory. All of it is read-only, as kernels have no state."""

    content: bytes
    relocations: tuple[tuple[int, str, int], ...]  # an offset, whose address belongs there, and what to add to that
    exports: dict[str, int]  # the offset of each name


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int  # the section with the names of its symbols
    info: int  # the section that its relocations apply to
    alignment: int


def lay_out(object_file: bytes) -> Image | None:
    """Return the image of an object file, or None if it needs more of a linker than `place` does."""
    magic, machine, table, count = FILE_HEADER.unpack_from(object_file)
    if (magic, machine) != (MAGIC, X86_64):
        return None
    sections = list(map(_Section._make, SECTION.iter_unpack(object_file[table : table + count * SECTION.size])))
    parts = [bytes(one.size) if one.kind == SHT_NOBITS else object_file[one.offset :][: one.size] for one in sections]
    content, starts = b"", {}
    for index, section in enumerate(sections):
        if section.flags & SHF_ALLOC:
            content += bytes(-len(content) % max(section.alignment, 1))
            starts[index], content = len(content), content + parts[index]
    (index,) = (index for index, section in enumerate(sections) if section.kind == SHT_SYMTAB)
    names, symbols, exports, relocations = parts[sections[index].link], [], {}, []
    for start, info, home, value in SYMBOL.iter_unpack(parts[index]):
        name = names[start : names.index(0, start)].decode()
        symbols.append((ITSELF, starts[home] + value) if home in starts else (name, 0))
        if home in starts and info >> 4 != STB_LOCAL:
            exports[name] = starts[home] + value
    for section, part in zip(sections, parts, strict=True):
        for offset, kind, symbol, addend in RELOCATION.iter_unpack(part) if section.kind == SHT_RELA else ():
            if kind != R_X86_64_64:
                return None
            relocations.append((starts[section.info] + offset, symbols[symbol][0], symbols[symbol][1] + addend))
    return Image(content, tuple(relocations), exports)


def place(image: Image, links: Mapping[str, int]) -> dict[str, int]:
    """Put an image into memory, and return the addresses of its exports. Names beyond `links` are the process's."""
    memory = mmap.mmap(-1, len(image.content), mmap.MAP_PRIVATE)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))  # a thread may run this code even while Python exits
    memory.write(image.content)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    known = {ITSELF: base, **links}
    for offset, name, addend in image.relocations:
        ADDRESS.pack_into(memory, offset, (known.get(name) or _address_in_process(name)) + addend)
    if _process().mprotect(ctypes.c_void_p(base), ctypes.c_size_t(len(memory)), mmap.PROT_READ | mmap.PROT_EXEC):
        raise OSError(ctypes.get_errno(), "This system does not let outvote run its machine code")
    return {name: base + offset for name, offset in image.exports.items()}


@functools.cache
def _process() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


@functools.cache
def _address_in_process(name: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(_process(), name))
