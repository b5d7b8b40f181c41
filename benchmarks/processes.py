"""Programs run as a user would run them: as whole processes, on all cores. Other measurements keep to one."""

import os
import subprocess
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")

# An installed package has its bytecode, and a user sets no limit on threads.
UNSET = ("PYTHONDONTWRITEBYTECODE", *THREAD_LIMITS)

# A child's peak memory starts from that of its parent, so a small process stands between.
MEMORY_PROBE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


def keep_to_one_core() -> None:
    """Limit this process: the libraries that it has loaded, those that it will, and on Linux all else."""
    threadpool_limits(1)
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def python(folder: Path, *arguments: str, **variables: str) -> str | None:
    """What Python prints when run with these arguments, or None if it ends with "nothing found"."""
    environment = {name: value for name, value in os.environ.items() if name not in UNSET} | variables
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    if "ModuleNotFoundError" in done.stderr:
        raise ImportError(done.stderr)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{done.stderr}")
    return None if done.returncode else done.stdout


def outvote(folder: Path, command: str, **variables: str) -> str | None:
    return python(folder, "-m", "outvote", *command.split(), **variables)


def megabytes(folder: Path, command: str) -> float:
    """The peak resident memory of an outvote command."""
    return int(python(folder, "-c", MEMORY_PROBE, sys.executable, "-m", "outvote", *command.split())) / 1e6
