#!/usr/bin/env python3
"""Set supportbot up in .venv, then run it.

python3 run.py              chat with the sample help centre
python3 run.py test [...]   run the tests; further arguments go to pytest
python3 run.py ARGUMENTS    the same as .venv/bin/supportbot ARGUMENTS
"""

import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
TORCH = "torch==2.13.0+cpu"
TORCH_INDEX = "https://download.pytorch.org/whl/cpu"


def main(arguments: list[str]) -> int:
    if sys.hexversion < 0x030B0000:
        sys.exit(f"supportbot needs Python 3.11 or newer, and this is {platform.python_version()}.")
    testing = arguments[:1] == ["test"]
    set_up("[dev]" if testing else "")
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command to handle
    if testing:
        return subprocess.call([BIN / "python", "-m", "pytest", *arguments[1:]], cwd=ROOT)
    return subprocess.call([BIN / "supportbot", *(arguments or ["chat", "--demo"])])


def set_up(extras: str) -> None:
    """Install again only when the requirements change."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()[:16]
    if any((VENV / f"installed-{digest}{done}").exists() for done in (extras, "[dev]")):
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    if not shutil.which("pip", path=BIN):
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except (subprocess.CalledProcessError, OSError) as error:
            sys.exit(f"Can't create {VENV}: {error}. On Debian and Ubuntu, install python3-venv.")
    # The default torch for Linux brings several GB of CUDA, which is of no use without a GPU.
    needs_cpu_torch = platform.system() == "Linux" and not shutil.which("nvidia-smi")
    if needs_cpu_torch and not (install(TORCH, quiet=True) or install(TORCH, "--index-url", TORCH_INDEX)):
        sys.exit(f"Can't install {TORCH}. Check the connection to {TORCH_INDEX}, then run this again.")
    if not install("--editable", f"{ROOT}{extras}"):
        sys.exit("The installation failed for the reason above. Mend it, then run this again.")
    # pip would compile on one core, and would do the libraries' own tests but not this project.
    folders = [VENV, *(ROOT / package for package in ("bot", "ingest", "knowledge"))]
    compiling: list[str | Path] = [
        BIN / "python",
        "-m",
        "compileall",
        "-qq",
        "-j0",
        "-x",
        r"site-packages.*[/\\]tests[/\\]",
        *folders,
    ]
    subprocess.run(compiling, capture_output=True, check=False)
    (VENV / f"installed-{digest}{extras}").touch()


def install(*arguments: str, quiet: bool = False) -> bool:
    options = ["--quiet", "--disable-pip-version-check", "--no-compile"]
    command = [str(BIN / "python"), "-m", "pip", "install", *options, *arguments]
    return subprocess.run(command, capture_output=quiet, check=False).returncode == 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
