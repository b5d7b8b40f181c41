"""This build hook puts the machine code of all kernels and formulas into the wheel.

`OUTVOTE_BUILD_FOR=aarch64` or `x86_64` builds the wheel for Linux on that architecture, on any machine.
"""

import os
import platform
import subprocess
import sys
import tempfile

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class MachineCode(BuildHookInterface):
    def initialize(self, version, build_data):
        self.folder = tempfile.TemporaryDirectory()
        if version == "editable":
            build_data["dependencies"] += self.metadata.core.optional_dependencies["compiler"]
            return
        # Numba's settings, such as its bounds checks, must not reach the wheel.
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "OUTVOTE_"))}
        paths = filter(None, [os.path.join(self.root, "src"), os.environ.get("PYTHONPATH")])
        environment["PYTHONPATH"] = os.pathsep.join(paths)
        other = os.environ.get("OUTVOTE_BUILD_FOR")
        command = [sys.executable, "-m", "outvote._precompile.build", self.folder.name]
        subprocess.run(command + [f"{other}-unknown-linux-gnu"] * bool(other), env=environment, check=True)
        build_data["force_include"][self.folder.name] = "outvote/_jit/machine_code"
        build_data["pure_python"] = False
        # The code asks for no version of the C library, and so is as portable as the oldest tag that NumPy 2 has.
        is_manylinux = other or platform.libc_ver()[0] == "glibc"
        tag = f"manylinux_2_17_{other or platform.machine()}" if is_manylinux else next(platform_tags())
        build_data["tag"] = f"py3-none-{tag}"

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
