import os
import random
import shutil

import pytest

from bot import SupportBot
from bot.support_bot import services_of
from ingest import ingest_folder
from knowledge.base.errors import FolderError
from tests.support import command, edit, write


def test_a_second_ingest_embeds_nothing_and_duplicates_nothing(docs, home, bot):
    report = ingest_folder(docs, home)
    assert (report.added, report.changed, report.removed, report.embedded) == ([], [], [], 0)
    assert len(report.unchanged) == 7
    assert report.passages == bot.status().passages


def test_an_edit_embeds_only_its_passage_and_a_rename_nothing(docs, home):
    write(docs, {"untitled.txt": "The docks are painted green.\n"})
    ingest_folder(docs, home)
    edit(docs / "account.md", "30 minutes", "20 minutes")
    report = ingest_folder(docs, home)
    assert (report.changed, report.embedded) == (["account.md"], 1)
    (docs / "account.md").rename(docs / "leasing/帳號 & more.MD")
    (docs / "untitled.txt").rename(docs / "colours.txt")
    report = ingest_folder(docs, home)
    assert (report.added, report.removed, report.embedded) == (
        ["colours.txt", "leasing/帳號 & more.MD"],
        ["account.md", "untitled.txt"],
        0,
    )


def test_a_running_bot_sees_what_another_process_ingests(docs, bot):
    assert bot.ask("How do I reset my password?").sources[0].path == "account.md"
    (docs / "account.md").unlink()
    write(docs, {"tandems.md": "# Tandems\n\nTandems can be rented at the harbour for $15 an hour."})
    assert command("ingest", docs).returncode == 0
    assert "$15" in bot.ask("Can I rent a tandem?").text
    assert "account.md" not in {passage.path for passage in bot.search("How do I reset my password?", k=100)}


def test_a_bad_file_is_reported_keeps_its_last_good_version_and_stops_nothing(docs, home, bot):
    write(
        docs, {"rider-guide.pdf": b"%PDF-1.4 cut", "bad.docx": b"no zip", "new.md": "# New\n\nText.", "logo.png": b""}
    )
    for settings in ({}, {"passage_tokens": 100}):  # the second is a rebuild
        report = ingest_folder(docs, home, **settings)
        reasons = {problem.path: problem.reason for problem in report.problems}
        assert "damaged" in reasons["bad.docx"]
        assert "last good version" in reasons["rider-guide.pdf"]
        assert report.unsupported == ["logo.png"]
        assert "new.md" in report.added + report.unchanged
        assert bot.ask("What is the lost bike fee?").sources[0].page == 2
    assert "cut into passages changed" in report.rebuilt


def test_a_change_of_encoder_rebuilds_and_says_so(docs, home, bot):
    write(docs, {"zh.md": "# 運費\n\n滿五百元免運費。"})
    report = ingest_folder(docs, home)
    assert "encoder changed" in report.rebuilt
    assert report.embedded == report.passages
    assert bot.status().languages == ["en", "zh"]


def test_hidden_ignored_and_outside_files_are_passed_over(tmp_path):
    folder = write(
        tmp_path / "help",
        dict.fromkeys(
            ["page.md", ".hidden.md", ".git/x.md", "~$page.docx", "internal/pay.md", "a.draft.md", "keep.draft.md"],
            "Some text.",
        ),
    )
    write(
        tmp_path,
        {"help/.supportbotignore": "\ufeffinternal/\r\n*.draft.md\r\n!keep.draft.md\r\n", "secret.md": "Secret."},
    )
    (folder / "link.md").symlink_to(tmp_path / "secret.md")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.txt")
    report = ingest_folder(folder, folder / "state")
    assert (report.added, report.unsupported) == (["keep.draft.md", "page.md"], [])
    assert [problem.path for problem in report.problems] == ["link.md", "pipe.txt"]


def test_an_accident_never_empties_the_index(tmp_path, home):
    many = write(tmp_path / "many", {f"{number}.md": f"Page {number}." for number in range(12)})
    ingest_folder(many, home)
    (tmp_path / "empty").mkdir()
    for folder in (tmp_path / "missing", tmp_path / "empty", write(tmp_path / "other", {"a.md": "Other."})):
        with pytest.raises(FolderError, match="--force"):
            ingest_folder(folder, home)
    assert len(ingest_folder(tmp_path / "empty", home, force=True).removed) == 12
    with SupportBot(home) as bot:
        assert bot.ask("What is on page 3?").status == "declined"


def test_an_interrupted_first_ingest_resumes_without_embedding_again(tmp_path):
    folder = write(tmp_path / "long", {"a.md": "".join(f"## Part {n}\n\nText {n}.\n\n" for n in range(150))})

    def interrupt(stage, _done, _total):
        if stage == "Embedding":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ingest_folder(folder, tmp_path / "home", progress=interrupt)
    report = ingest_folder(folder, tmp_path / "home")
    assert (report.passages, report.embedded) == (150, 150 - 128)


@pytest.mark.parametrize("seed", range(2))
def test_after_any_changes_the_index_equals_a_fresh_build(tmp_path, seed):
    dice, folder = random.Random(seed), write(tmp_path / "help", {"keep.md": "# Keep\n\nThis stays."})
    topics = ["refund", "delivery", "password", "invoice", "helmet", "battery", "voucher", "locker"]

    def page():
        return "".join(
            f"## {topic}\n\nThe {topic} takes {dice.randrange(3)} days.\n\n" for topic in dice.sample(topics, 3)
        )

    for _ in range(5):
        for _ in range(4):
            one, other = (folder / f"{dice.choice('abcde')}.md" for _ in range(2))
            action = dice.choice(["write", "write", "rename", "copy", "delete"]) if one.exists() else "write"
            if action == "write":
                one.write_text(page())
            elif action == "delete":
                one.unlink()
            elif one != other:
                (shutil.move if action == "rename" else shutil.copy)(one, other)
        ingest_folder(folder, tmp_path / "synced")
    ingest_folder(folder, tmp_path / "fresh")

    def contents(home):
        with SupportBot(home) as bot:
            snapshot = services_of(bot).knowledge_base.snapshot()
            entries = services_of(bot).knowledge_base.catalogue.entries(snapshot.generation)
            ids = {entry.passage.id for entry in entries}
            assert set(snapshot.nearest(snapshot.sample[0], 100)) == set(snapshot.keywords.ids) == ids
            return {(entry.passage, entry.vector_key) for entry in entries}, [
                bot.search(topic, k=1) for topic in topics
            ]

    assert contents(tmp_path / "synced") == contents(tmp_path / "fresh")
