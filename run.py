#!/usr/bin/env python3
"""Set supportbot up in .venv, then run it.

python3 run.py              chat with the sample help centre
python3 run.py test [...]   run the tests; further arguments go to pytest
python3 run.py ARGUMENTS    the same as .venv/bin/supportbot ARGUMENTS
"""

import hashlib
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PIP = [str(BIN / "python"), "-m", "pip", "--disable-pip-version-check"]
TORCH = "torch==2.13.0+cpu"
TORCH_INDEX = "https://download.pytorch.org/whl/cpu"


def main(arguments: list[str]) -> int:
    if sys.hexversion < 0x030B0000:
        sys.exit(f"supportbot needs Python 3.11 or newer, and this is {platform.python_version()}.")
    testing = arguments[:1] == ["test"]
    set_up("[dev]" if testing else "")
    command = [str(BIN / "supportbot"), *(arguments or ["chat", "--demo"])]
    if testing:
        os.chdir(ROOT)
        command = [str(BIN / "python"), "-m", "pytest", *arguments[1:]]
    if os.name == "posix":  # The command takes this process's place, so that it gets any signal.
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command to handle.
    return subprocess.call(command)


def set_up(extras: str) -> None:
    """Install again only when the requirements change."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()[:16]
    if any((VENV / f"installed-{digest}{done}").exists() for done in (extras, "[dev]")):
        return
    print(f"Step 1 of 3: making {VENV}. These steps happen once.", file=sys.stderr)
    if not shutil.which("pip", path=BIN):
        try:
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
        except (subprocess.CalledProcessError, OSError) as error:
            sys.exit(f"Can't create {VENV}: {error}. On Debian and Ubuntu, install python3-venv.")
    print("Step 2 of 3: installing packages, which take 1.7 GB.", file=sys.stderr)
    # The default torch for Linux brings several GB of CUDA, which is of no use without a GPU.
    torch = [TORCH] if platform.system() == "Linux" and not shutil.which("nvidia-smi") else []
    project = ["--editable", f"{ROOT}{extras}"]
    if not (install_with_uv(torch, project) or install_with_pip(torch, project)):
        sys.exit("The installation failed for the reason above. Mend it, then run this again.")
    (VENV / f"installed-{digest}{extras}").touch()
    print("Step 3 of 3: starting, and fetching any model that is missing.", file=sys.stderr)


def install_with_uv(torch: list[str], project: list[str]) -> bool:
    """uv is several times as fast as pip. It doesn't read pip's settings, so those that name a mirror are passed on."""
    if not succeeds([*PIP, "install", "uv"], quiet=True):
        return False
    command: list[str | Path] = [BIN / "uv", "pip", "install", "--python", BIN / "python", "--system-certs"]
    command += ["--index-strategy", "unsafe-best-match"]  # As pip does, it takes the best version from any index.
    listed = subprocess.run([*PIP, "config", "list"], capture_output=True, text=True, check=False).stdout
    settings = re.findall(r"(?m)^[:\w]+\.([\w-]+)='(.*)'$", listed)  # The environment's come first, and win.
    for name, value in dict(reversed(settings)).items():
        if name in ("index-url", "extra-index-url", "find-links", "cert"):
            command += [f"--{name}={place}" for place in value.replace("\\n", " ").split()]
    if torch and not succeeds([*command, "--dry-run", "--no-deps", *torch], quiet=True):
        command += ["--torch-backend", "cpu"]
    return succeeds([*command, *torch, *project])


def install_with_pip(torch: list[str], project: list[str]) -> bool:
    print("Trying pip instead, which takes a few minutes.", file=sys.stderr)
    install = [*PIP, "install", "--quiet"]
    has_torch = not torch or succeeds([*install, *torch], quiet=True) or succeeds([*install, *torch, "-i", TORCH_INDEX])
    return has_torch and succeeds([*install, *project])


def succeeds(command: Sequence[str | Path], quiet: bool = False) -> bool:
    return subprocess.run(command, capture_output=quiet, check=False).returncode == 0


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
