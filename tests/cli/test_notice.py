import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_is_told_of_compiling_once_and_a_pipe_never(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from outvote._jit import Formula\nFormula({0: 1234.5})\nFormula({0: 5432.1})")

    def remarks(cache, channel):
        reader, writer = channel()
        environment = os.environ | {"OUTVOTE_CACHE_DIR": str(tmp_path / cache)}
        subprocess.run([sys.executable, script], stderr=writer, env=environment, check=True)
        os.write(writer, b"end\n")
        with open(reader) as stream, open(writer):
            return "".join(iter(stream.readline, "end\n"))

    assert remarks("first", os.openpty).count("compiling") == 1
    assert remarks("first", os.openpty) == remarks("second", os.pipe) == ""
