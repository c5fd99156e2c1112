"""Read files in other processes, where a parser that hangs, swells or crashes takes only one file with it."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ingest.document import UnreadableError
from ingest.limits import MAX_MEMORY_MB
from knowledge.base.errors import SourceError

T = TypeVar("T")


class Worker:
    """Runs readers in subprocesses, one for each calling thread."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def run(self, reader: Callable[..., T], *arguments: object) -> T:
        thread = threading.get_ident()
        process = self._processes[thread] = self._processes.get(thread) or _start()
        assert process.stdin and process.stdout
        deadline, timer = time.monotonic() + self._seconds, threading.Timer(self._seconds, process.kill)
        timer.start()
        try:
            pickle.dump((reader, arguments), process.stdin)
            process.stdin.flush()
            outcome: T | UnreadableError = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._kill(thread)
            timeout_reason = (
                f"reading it took more than {self._seconds:g} s; split it, or raise SUPPORTBOT_FILE_SECONDS"
            )
            outcome = UnreadableError(
                timeout_reason if time.monotonic() >= deadline else "it crashed its reader; save a new copy"
            )
        finally:
            timer.cancel()
        if isinstance(outcome, UnreadableError):
            raise outcome
        return outcome

    def close(self) -> None:
        for thread in list(self._processes):
            self._kill(thread)

    def _kill(self, thread: int) -> None:
        if process := self._processes.pop(thread, None):
            with suppress(OSError), process:
                process.kill()


def _start() -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # Parsers warn about every flaw that they work around.
    )
    assert process.stdout
    if not process.stdout.read(1):  # Wait for the start here, so that it counts against no file's time limit.
        raise SourceError(f"Can't start {sys.executable} to read the documents. Check the free memory.")
    return process


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent kills this process.
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_MB * 2**20,) * 2)
    with os.fdopen(os.dup(1), "wb") as replies, suppress(EOFError):
        os.dup2(2, 1)  # a parser that prints must not garble the replies
        replies.write(b"!")
        while True:
            replies.flush()
            reader, arguments = pickle.load(sys.stdin.buffer)
            try:
                pickle.dump(reader(*arguments), replies)
            except UnreadableError as error:
                pickle.dump(error, replies)
