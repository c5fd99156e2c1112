"""The machine's cache, for prepared models and for arrays that are slow to compute."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("SUPPORTBOT_CACHE") or user_cache_path("supportbot")).expanduser()


def cached_arrays(folder: Path, key: object, compute: Callable[[], list[Any]]) -> list[Any]:
    path = folder / f"arrays-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as stored:
        return list(stored.values())
    arrays = compute()
    with suppress(OSError):  # A read-only cache costs only time.
        draft = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(draft, *arrays)
        draft.replace(path)
    return arrays
