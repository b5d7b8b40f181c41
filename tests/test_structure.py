import ast
import graphlib
from pathlib import Path

import outvote

ROOT = Path(outvote.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (
                name if (name := f"{node.module}.{alias.name}") in FILES else node.module for alias in node.names
            )


def test_no_files_import_each_other():
    graphlib.TopologicalSorter({name: set(imported_by(path)) & FILES.keys() for name, path in FILES.items()}).prepare()
