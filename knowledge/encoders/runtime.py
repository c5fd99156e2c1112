"""Run a model: its cached int8 copy in onnxruntime where there is one, else the original."""

import hashlib
import logging
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import BertPreTokenizer

from knowledge.base.cache import cache_folder
from knowledge.base.errors import ModelError, first_line
from knowledge.encoders.card import CARD_FILE, ONNX_FILE, ORIGINAL, TOKENIZER_FILE, Card, Role

Vectors = NDArray[np.float32]
Input = tuple[str, ...]  # one text for an encoder; a question and a text for a reranker
T = TypeVar("T")
R = TypeVar("R")

EXPORT_VERSION = 1  # raise it when export.py would write something else, or a revision changes
SLOWER = ["SkipLayerNormFusion"]  # than the two operations that it fuses

log = logging.getLogger("supportbot")


class Runtime:
    def __init__(self, folder: Path, device: str) -> None:
        self.folder = folder
        self.card = Card.model_validate_json((folder / CARD_FILE).read_bytes())
        # Never reconfigured after this, so any thread may count or encode with it.
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.special_tokens: int = self._tokenizer.num_special_tokens_to_add(self.card.role == "reranker")
        self._count_word = lru_cache(maxsize=100_000)(self._count)
        self._cuts_at_spaces = isinstance(self._tokenizer.pre_tokenizer, BertPreTokenizer)
        self._is_copy = device == "cpu" and not self.card.why_not_onnx
        self.run = self._open_onnx() if self._is_copy else self._open_original(device)

    def count_tokens(self, text: str) -> int:
        """Where no token spans a space, adding up known words is exact and ten times as fast."""
        return sum(map(self._count_word, text.split(" "))) if self._cuts_at_spaces else self._count(text)

    def keep_original(self) -> None:
        """Save the original model beside its card if it is what runs, so that the cache folder alone is enough."""
        if not self._is_copy and not (self.folder / ORIGINAL).exists():
            from knowledge.encoders.original import load_original

            load_original(self.card.name, self.card.role, "cpu").save(str(draft := self.folder / f"{ORIGINAL}.draft"))
            draft.rename(self.folder / ORIGINAL)

    def _count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    def _open_onnx(self) -> Callable[[Sequence[Input]], Vectors]:
        import onnxruntime

        # One unpadded text per call and one single-threaded call per core beats batching on a CPU.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_cpu_mem_arena = False  # it would keep the longest text's memory for good
        session = onnxruntime.InferenceSession(
            self.folder / ONNX_FILE, options, ["CPUExecutionProvider"], disabled_optimizers=SLOWER
        )
        wanted = [node.name for node in session.get_inputs()]

        def run_one(texts: Input) -> Vectors:
            tokens = self._tokenize(texts)
            output: Vectors = session.run(None, {name: np.array([tokens[name]]) for name in wanted})[0][0]
            return output

        return lambda inputs: np.stack(on_every_core(run_one, inputs))

    def _tokenize(self, texts: Input) -> dict[str, list[int]]:
        parts = [self._tokenizer.encode(text, add_special_tokens=False) for text in texts]
        room = self.card.max_tokens - self.special_tokens
        for left, part in zip(range(len(parts), 0, -1), parts, strict=True):
            part.truncate(room // left)  # a long question leaves the text half of the room
            room -= len(part)
        tokens = self._tokenizer.post_process(parts[0], parts[1] if parts[1:] else None)
        return {"input_ids": tokens.ids, "token_type_ids": tokens.type_ids}

    def _open_original(self, device: str) -> Callable[[Sequence[Input]], Vectors]:
        from knowledge.encoders.original import load_original, run_original

        kept = self.folder / ORIGINAL
        model = load_original(str(kept) if kept.exists() else self.card.name, self.card.role, device)
        lock = threading.Lock()

        def run(inputs: Sequence[Input]) -> Vectors:
            with lock:
                return run_original(model, inputs)

        return run


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Count the cores within the CPU quota. A container sees all of the machine's, but is throttled."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, " ".join((cgroup / name).read_text() for name in files).split())
            cores = min(cores, -(-quota // period)) if quota > 0 else cores
    return cores


def on_every_core(job: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map the job over the items in parallel. A single item runs in the caller's thread, so jobs can nest."""
    return list(_workers(os.getpid()).map(job, items) if len(items) > 1 else map(job, items))


@cache
def _workers(_pid: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads don't survive a fork."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="supportbot-model")


def folder_of(name: str, role: Role) -> Path:
    digest = hashlib.sha256(f"{EXPORT_VERSION} {role} {name}".encode()).hexdigest()[:8]
    return cache_folder() / "models" / f"{re.sub(r'[^A-Za-z0-9.-]+', '-', name)[-60:]}-{digest}"


def open_runtime(name: str, role: Role, device: str) -> Runtime:
    folder = folder_of(name, role)
    prepare((name, role))
    try:
        return Runtime(folder, device)
    except ModelError:
        raise
    except Exception as error:  # onnxruntime and tokenizers raise bare Exceptions
        raise ModelError(
            f"Can't load {name} from {folder}: {first_line(error)}. "
            "Delete that folder, or set SUPPORTBOT_CACHE to a writable one."
        ) from error


def prepare(*models: tuple[str, Role]) -> None:
    """Download and export the models that are not cached. One other process does it, which alone imports torch."""
    wanted = {folder: model for model in models if not (folder := folder_of(*model)).exists()}
    with ExitStack() as locks:
        try:
            for folder in sorted(wanted):
                locks.enter_context(FileLock(f"{folder}.lock"))
        except OSError as error:
            raise ModelError(
                f"Can't keep models: {first_line(error)}. Set SUPPORTBOT_CACHE to a writable folder."
            ) from error
        if not (missing := [model for folder, model in wanted.items() if not folder.exists()]):
            return
        names = " and ".join(name for name, _ in missing)
        log.info("Downloading and preparing %s. This happens once on each machine.", names)
        export = subprocess.run(
            [sys.executable, "-P", "-m", "knowledge.encoders.export", *chain(*missing)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdout=subprocess.PIPE,
            stderr=None if sys.stderr and sys.stderr.isatty() else subprocess.DEVNULL,  # Its progress.
            check=False,
        )
    last_words = export.stdout.decode(errors="replace").strip().rpartition("\n")[2]
    if export.returncode:
        raise ModelError(last_words or f"Preparing {names} was cut short. It needs 3 GB of free memory.")
    if last_words:
        log.warning("%s", last_words)
