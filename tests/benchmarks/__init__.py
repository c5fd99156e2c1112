"""Speed and memory. Run one at a time, as `python -m tests.benchmarks.NAME`; docs/benchmarks.md has the results."""

import json
import shutil
import statistics
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.cli.app import SAMPLE
from ingest import ingest_folder

QUESTIONS = [
    "How do I reset my password?",
    "What is the lost bike fee?",
    "How long does a refund take?",
    "Is there a student discount?",
    "What if the dock is full?",
]


@contextmanager
def scratch():
    with TemporaryDirectory() as folder, chdir(folder):
        yield Path(folder)


def ingest_sample(**settings):
    """The English pages, from a copy in ./docs."""
    shutil.copytree(SAMPLE, "docs", ignore=shutil.ignore_patterns("zh"), dirs_exist_ok=True)
    ingest_folder("docs", **settings)


def seconds(action, *arguments, **options):
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def medians_ms(bots, questions, ask):
    """The bots take turns, so that a busy moment of the machine slows them alike."""
    times = [[seconds(ask, bot, question) for bot in bots] for question in questions]
    return [round(1000 * statistics.median(own), 1) for own in zip(*times, strict=True)]


def report(name, **figures):
    print(
        name,
        json.dumps({key: round(value, 3) if isinstance(value, float) else value for key, value in figures.items()}),
        flush=True,
    )
