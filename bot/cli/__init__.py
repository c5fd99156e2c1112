"""The `supportbot` command: a thin adapter over the library."""

import gc


def main() -> None:
    # Imports make millions of objects that live to the end. Collecting among them takes a third of a short run.
    gc.set_threshold(100_000)
    from bot.cli.commands import run

    try:
        run()
    finally:
        gc.freeze()
