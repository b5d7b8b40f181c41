"""The names of columns: how they are compared, and what they usually mean."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

SYNONYMS = {
    "x": ("easting", "east"),
    "y": ("northing", "north"),
    "z": ("elevation", "height", "altitude"),
    "nx": ("normalx",),
    "ny": ("normaly",),
    "nz": ("normalz",),
}
# Columns that are about a row, and no measurement of it. The last two are those that we add.
NOT_DATA = {"id", "fid", "index", "no", "nr", "row", "rownames", "name", "unnamed0", "code"}
NOT_DATA |= {"point", "pointid", "pointno", "pointnumber", "pt", "pnt", "ptno"}
NOT_DATA |= {"quality", "score", "confidence", "weight", "residual", "label"}
# What a point cloud holds beside its coordinates.
ATTRIBUTE = re.compile(r"intensity|rgba?|red|green|blue|n[xyz]|normal[xyz]|curvature")
COORDINATE = re.compile(r"[xyzuv]\d?|easting|northing|quality")
UNIT = r"\(.*\)|\[.*\]"
LONGEST_IDENTIFIER = 32  # characters, as in LAS


@lru_cache(4096)
def key(name: str) -> str:
    """Strip a name of its case, punctuation and unit: "X_1 (px)" is "x1"."""
    return re.sub(rf"{UNIT}|#\d+$|[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


def distinct(names: Iterable[str]) -> list[str]:
    """Put "column3" for an empty third name, and a number after each repeated one."""
    seen: dict[str, int] = {}
    result = []
    for position, name in enumerate(names, 1):
        name = name or f"column{position}"
        seen[name] = seen.get(name, 0) + 1
        result.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return result


def identifiers(names: Iterable[str]) -> list[str]:
    """Give distinct names that MATLAB and the cloud formats allow: "Normal x (m)" is "Normal_x"."""
    result: list[str] = []
    for name in names:
        plain = re.sub(r"\W+", "_", re.sub(UNIT, "", name).strip(), flags=re.ASCII)
        result.append(unused((plain if plain[:1].isalpha() else f"c{plain}")[:LONGEST_IDENTIFIER], result))
    return result


def unused(name: str, taken: Iterable[str]) -> str:
    """Give the name or, if that is taken, the first free one of `name_2`, `name_3` and so on."""
    others, result, count = set(taken), name, 1
    while result in others:
        count += 1
        result = f"{name[: LONGEST_IDENTIFIER - 1 - len(str(count))]}_{count}"
    return result
