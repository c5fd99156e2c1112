"""Fit the numbers in fitted.toml again, one at a time, keeping each change that passes more cases.

Usage: python -m tests.benchmarks.fit FOLDER ... [--only TABLE ...] [--write]

A folder holds scenarios.json beside docs/, or cases.jsonl. docs/benchmarks.md describes both.
"""

import argparse
import json
import re
import uuid
from collections import defaultdict
from pathlib import Path
from statistics import mean

from bot import SupportBot
from bot.cli.app import SAMPLE
from ingest import ingest_folder
from knowledge.base.fitted import FILE, FITTED
from tests.benchmarks import report, scratch

FACTORS = (0.7, 1.4)
LEAST_GAIN = 0.002  # less is one lucky case
STATUSES = {"question": ["answered", "declined"], "person": ["handoff"]}


def scenarios_in(folder):
    if (folder / "scenarios.json").exists():
        return json.loads((folder / "scenarios.json").read_text("utf-8"))
    cases = map(json.loads, filter(None, (folder / "cases.jsonl").read_text("utf-8").split("\n")))
    return [{"kind": case["kind"], "turns": as_turns(case)} for case in cases]


def as_turns(case):
    turn = {"say": case["say"], "status": STATUSES.get(case["kind"], ["chat"])}
    if case["kind"] == "recall":
        return [{"say": "my name is Odile"}, turn | {"contains": [["Odile"]]}]
    if case["kind"] in ("name", "statement"):
        return [{"say": case["say"], "facts_have": [case.get("value", "")]}]
    return [turn | {"facts_count": 0}]


def passes(bot, scenario):
    prefix = uuid.uuid4().hex
    for turn in filter(lambda turn: "say" in turn, scenario["turns"]):
        user = None if turn.get("user", "") is None else prefix + turn.get("user", "")
        answer = bot.ask(turn["say"], user, prefix + turn.get("session", "s"))
        text, facts = answer.text.lower(), [fact.value.lower() for fact in (bot.facts(user) if user else [])]

        def is_stored(value, facts=facts):
            return any(value.lower() in fact for fact in facts)

        checks = [
            answer.status in turn.get("status", [answer.status]),
            "source" not in turn or [source.path for source in answer.sources[:1]] == [turn["source"]],
            all(any(one.lower() in text for one in choices) for choices in turn.get("contains", [])),
            not any(one.lower() in text for one in turn.get("lacks", [])),
            all(map(is_stored, turn.get("facts_have", []))),
            not any(map(is_stored, turn.get("facts_lack", []))),
            len(facts) == turn.get("facts_count", len(facts)),
        ]
        if not all(checks):
            return False
    return True


def score(sets):
    """Each kind of each set counts the same."""
    results = defaultdict(list)
    for home, scenarios in sets.items():
        with SupportBot(home) as bot:
            for scenario in scenarios:
                results[home, scenario["kind"]].append(passes(bot, scenario))
    return mean(map(mean, results.values()))


def numbers(table, path):
    for key, value in table.items():
        yield from numbers(value, (*path, key)) if isinstance(value, dict) else [(table, key, (*path, key))]


def write(path, value):
    """In place, so that the comments stay."""
    table, *keys = path
    place = rf"(?ms)(^\[{table}\].*?^" + r" = [^\n]*?\b".join(keys) + r" = )-?[\d.]+"
    FILE.write_text(re.sub(place, rf"\g<1>{value}", FILE.read_text("utf-8"), count=1), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=lambda name: Path(name).resolve(), nargs="+")
    parser.add_argument("--only", nargs="+", choices=FITTED, default=list(FITTED))
    parser.add_argument("--write", action="store_true", help="save the changes in fitted.toml")
    arguments = parser.parse_args()
    with scratch():
        sets = {f"home-{number}": scenarios_in(folder) for number, folder in enumerate(arguments.folders)}
        for home, folder in zip(sets, arguments.folders, strict=True):
            ingest_folder(folder / "docs" if (folder / "docs").exists() else SAMPLE, home)
        report("before", score=(best := score(sets)))
        for table, key, path in [number for name in arguments.only for number in numbers(FITTED[name], (name,))]:
            first = kept = table[key]
            for factor in FACTORS if first else ():
                table[key] = round(first * factor, 3)
                if (tried := score(sets)) >= best + LEAST_GAIN:
                    best, kept = tried, table[key]
            table[key] = kept
            report(".".join(path), before=first, after=kept, score=best)
            if arguments.write and kept != first:
                write(path, kept)
