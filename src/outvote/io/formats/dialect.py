"""How a text table is spelled, so that it can be written again in the same way."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    decimal: str = "."
    plain: bool = False  # no cell needs quotes
