"""The commands that copy the whole store: backup and restore."""

from pathlib import Path

from bot.cli.app import Home, Json, load_settings
from bot.cli.show import counted, say, show_json
from bot.store import backup as copying


def backup(file: Path, home: Home = None, as_json: Json = False) -> None:
    """Write everything durable to one new file. The bot may be serving."""
    _report(f"Backed up {{}} to {file}.", copying.back_up(load_settings(home), file), as_json)


def restore(file: Path, home: Home = None, as_json: Json = False) -> None:
    """Fill an empty store, of any kind, from a backup."""
    _report(f"Restored {{}} from {file}.", rows := copying.restore(load_settings(home), file), as_json)
    if as_json:
        return
    say(
        "If customers were erased after this backup was made, they are back. List them in the old store with "
        "`supportbot memory erasures > FILE`, and then run `supportbot memory erasures --apply FILE` in this one."
    )
    if rows["staff"]:
        say("Staff accounts are locked, since some may have left. Unlock each with `supportbot staff unlock NAME`.")


def _report(sentence: str, rows: dict[str, int], as_json: bool) -> None:
    if as_json:
        show_json(rows)
    else:
        kinds = ("document", "turn", "fact", "ticket", "lesson")
        say(sentence.replace("{}", ", ".join(counted(rows.get(f"{kind}s", 0), kind) for kind in kinds), 1))
