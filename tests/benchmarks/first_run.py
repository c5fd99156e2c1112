"""The time from a fresh clone to the first answer, with every cache empty. The arguments are the commits to compare."""

import os
import subprocess
import sys
import time

from tests.benchmarks import report, scratch
from tests.support import ROOT


def first_run(commit):
    with scratch() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, "clone"], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd="clone", check=True)
        caches = {
            name: str(folder / name) for name in ("XDG_CACHE_HOME", "HF_HOME", "PIP_CACHE_DIR", "SUPPORTBOT_CACHE")
        }
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | caches
        started = time.perf_counter()
        run = subprocess.run(
            [sys._base_executable, "run.py"],
            cwd="clone",
            env=environment,
            input="What is the lost bike fee?\n",
            stdout=subprocess.PIPE,
            text=True,
        )
        assert "$400" in run.stdout
        report(commit, s=time.perf_counter() - started)


if __name__ == "__main__":
    for commit in sys.argv[1:]:
        first_run(commit)
