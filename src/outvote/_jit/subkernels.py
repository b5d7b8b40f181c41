"""A subkernel is a function that compiled code may call. Kernels, stages and intrinsics are kinds of it."""

import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from outvote._jit.targets import host


class Subkernel:
    """It holds the function, and imports no compiler until a caller is compiled."""

    is_called_by_address = False

    def __init__(self, function: Any) -> None:
        self.function, self.__module__, self.__name__ = function, function.__module__, function.__name__
        self.__doc__ = function.__doc__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError(f"{self.__name__} is a subkernel: only kernels can call it.")

    def __reduce__(self) -> str:
        return self.__name__

    @property
    def signatures(self) -> Sequence[tuple[Any, ...]]:
        """It declares none, and takes whatever it is passed."""
        return ()

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when a kernel names the object."""
        return frontend().type_of(self)


def frontend() -> ModuleType:
    """Import the part of the compiler that needs Numba."""
    try:
        return importlib.import_module("outvote._jit.frontend.translation")
    except ModuleNotFoundError as error:
        if error.name != "numba":
            raise
        raise ModuleNotFoundError(
            f"This copy of outvote has no machine code for {host().architecture}, or none for this kernel. Install it"
            " with pip on this machine, which builds the code, or install outvote[compiler].",
            name="numba",
        ) from None
