import json
import signal
import subprocess
import threading
import time
from functools import partial

from ingest import ingest_folder, ingest_site
from tests.support import SUPPORTBOT, edit, eventually, write
from tests.support.sites import Site, page
from tests.support.web import Console, server_process


def test_ingest_watch_picks_up_a_save_by_rename_and_outlives_a_missing_folder(docs, bot, tmp_path):
    line = [SUPPORTBOT, "ingest", docs, "--watch", "--json"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits it as ignored
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as watcher:
        try:
            assert len(json.loads(watcher.stdout.readline())["unchanged"]) == 7
            write(docs, {".faq.txt.swp": "Riders must be at least 12 years old."})
            (docs / ".faq.txt.swp").replace(docs / "faq.txt")
            assert json.loads(watcher.stdout.readline())["changed"] == ["faq.txt"]
            assert "12" in bot.ask("How old must riders be?").text
            docs.rename(tmp_path / "away")
            eventually(lambda: "stays as it was" in watcher.stderr.readline())
            write(tmp_path / "away", {"new.md": "New."}).rename(docs)
            assert json.loads(watcher.stdout.readline())["added"] == ["new.md"]
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0


def test_serve_watch_answers_from_the_edited_page(docs, home):
    ingest_folder(docs, home)
    with server_process("--watch") as client:
        edit(docs / "memberships/refunds.md", "14 days", "7 days")
        eventually(lambda: "7 days" in client.post("/v1/chat", json={"message": "What is the refund period?"}).text)


def test_replicas_keep_a_site_in_sync_by_default_one_at_a_time_and_the_console_says_when(home):
    at_once, crawls = threading.Semaphore(1), []

    def robots(_request):
        crawls.append(at_once.acquire(blocking=False))
        time.sleep(0.3)
        at_once.release()
        return 404

    with Site({"/": page("Lockers", "<p>A locker costs $5.</p>"), "/robots.txt": robots}) as site:
        ingest_site(site.origin)
        with server_process(sync_minutes=0.02) as first, server_process(sync_minutes=0.02) as second:
            site.pages["/"] = page("Lockers", "<p>A locker costs $8.</p>")
            eventually(lambda: "$8" in second.post("/v1/chat", json={"message": "How much is a locker?"}).text)
            eventually(lambda: len(crawls) > 3)
            assert all(crawls)
            site.pages["/robots.txt"] = 503
            console = Console(first)
            eventually(lambda: "failed" in console.get("/documents").text)
            assert "Next automatic sync" in console.get("/documents").text
