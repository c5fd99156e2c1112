"""Fetch real help centres, put this project's questions to each, and score the replies.

Usage: python -m tests.benchmarks.help_centres [NAME ...] [--folder DIR] [--misses FILE]

tests/quality/help_centres/NAME.json names a repository, a commit and the pages in it, and holds the questions. The
pages are fetched into DIR/NAME/docs and are never committed. With SUPPORTBOT_LLM set, the LLM answers.

  shown     of the answerable turns: the reply's first 1,500 bytes hold the answer, whether the bot is sure or not
  reach     shown, or a page with the answer is among the suggestions
  wrong     of all questions: given as a sure answer, and not shown
  declined  of the unanswerable turns
  talk      of the other turns, such as "that didn't work": handled as they should be
"""

import argparse
import json
import shutil
import subprocess
import uuid
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from bot import SupportBot
from ingest import ingest_folder
from knowledge.base.text import fold
from tests.benchmarks import report

SETS = Path(__file__).parents[1] / "quality" / "help_centres"
FOLDER = user_cache_path("supportbot-help-centres")
REPLY_BYTES = 1500  # Only this much of a reply counts, so that showing a whole page wins nothing.


def fetch(name, folder):
    """Return a folder with the set's docs/ and scenarios.json, and download the pages unless they are there."""
    target, spec = folder / name, json.loads((SETS / f"{name}.json").read_text("utf-8"))
    if not (target / "docs").exists():
        with TemporaryDirectory() as scratch:
            checkout, pages = Path(scratch, "checkout"), Path(scratch, "docs")
            subprocess.run(["git", "init", "--quiet", checkout], check=True)
            git = ["git", "-C", checkout]
            subprocess.run([*git, "fetch", "--quiet", "--depth=1", spec["repository"], spec["commit"]], check=True)
            subprocess.run([*git, "checkout", "--quiet", "FETCH_HEAD"], check=True)
            root = checkout / spec["root"]
            for page in {page for pattern in spec["include"] for page in root.glob(pattern)}:
                (pages / page.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(page, pages / page.relative_to(root))
            shutil.copytree(pages, target / "docs")
    (target / "scenarios.json").write_text(json.dumps(spec["scenarios"]), "utf-8")
    return target


def names(use):
    """The sets whose use is "fitting", or those that are "held out"."""
    return [path.stem for path in sorted(SETS.glob("*.json")) if json.loads(path.read_text("utf-8"))["use"] == use]


def bare(text):
    return "".join(character for character in fold(text) if character not in "*`\\" and not character.isspace())


def holds_answer(text, turn):
    """Whether the start of the text has one string of each list in the turn's "contains"."""
    start = bare(text.encode()[:REPLY_BYTES].decode(errors="ignore"))
    return all(any(bare(string) in start for string in choices) for choices in turn.get("contains", []))


def verdicts(turn, answer, last_reply):
    is_sure = answer.status == "answered"
    is_clean = not any(bare(string) in bare(answer.text) for string in turn.get("lacks", []))
    if turn["status"] == ["declined"]:
        return {"declined": not is_sure, "wrong": is_sure}
    if turn["status"] != ["answered"]:
        is_stale = turn.get("fresh") and answer.text == last_reply
        return {"talk": answer.status in turn["status"] and is_clean and not is_stale}
    is_shown = is_clean and holds_answer(answer.text, turn)
    is_suggested = any(page.path in turn["pages"] for page in answer.suggestions)
    return {"shown": is_shown, "reach": is_shown or is_suggested, "wrong": is_sure and not is_shown}


def play(folder):
    """Yield each turn of the set with the bot's answer and the verdicts on it."""
    ingest_folder(folder / "docs", folder / "home", force=True)
    with SupportBot(folder / "home") as bot:
        for scenario in json.loads((folder / "scenarios.json").read_text("utf-8")):
            user, last_reply = uuid.uuid4().hex, ""
            for turn in scenario["turns"]:
                answer = bot.ask(turn["say"], user, "session")
                yield turn, answer, verdicts(turn, answer, last_reply)
                last_reply = answer.text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=[*names("fitting"), *names("held out")])
    parser.add_argument("--folder", type=Path, default=FOLDER, help="where the pages and their indexes are kept")
    parser.add_argument("--misses", type=Path, help="write the turns that went badly here")
    arguments = parser.parse_args()
    misses = []
    for name in arguments.names:
        flags = defaultdict(list)
        for turn, answer, turn_verdicts in play(fetch(name, arguments.folder)):
            for figure, flag in turn_verdicts.items():
                flags[figure].append(flag)
            if not next(iter(turn_verdicts.values())):
                misses.append(
                    json.dumps({"set": name, **turn, "got": [answer.status, answer.text]}, ensure_ascii=False)
                )
        report(name, **{figure: fmean(values) for figure, values in sorted(flags.items())})
    if arguments.misses:
        arguments.misses.write_text("\n".join(misses), "utf-8")
