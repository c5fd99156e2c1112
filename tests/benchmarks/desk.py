"""Each page of the console with 100,000 stored turns."""

import subprocess

from bot import SupportBot
from bot.desk import Desk
from ingest import ingest_folder
from tests.benchmarks import ingest_sample, report, scratch, seconds
from tests.benchmarks.filling import fill
from tests.support import edit
from tests.support.web import ADMIN_TOKEN, server_process

PAGES = [
    "",
    "?days=90&language=en",
    "conversations",
    "conversations?q=no such words",
    "conversations?q=退款&only=down",
    "conversations/t500",
    "tickets",
    "gaps",
    "lessons",
    "lessons/new",
    "conflicts",
    "replies",
    "actions",
    "preview",
    "outdated",
]

if __name__ == "__main__":
    with scratch() as folder:
        ingest_sample()
        with SupportBot() as bot:
            fill(bot, 100_000, 12_500)
            for number in range(200):
                bot.ask("agent please", f"u{number}", "s")
                bot.rate(f"t{8 * number + 1}", False, f"u{number}")
            edit(folder / "docs/account.md", "Can't Sign In", "Help")
            ingest_folder("docs")
            report("grouping all gaps, once", s=seconds(Desk(bot).gaps))
        with server_process(log=subprocess.DEVNULL) as client:
            client.post("/admin/sign-in", data={"token": ADMIN_TOKEN})
            for page in PAGES:
                times = [seconds(lambda url: client.get(url).raise_for_status(), f"/admin/{page}") for _ in range(3)]
                report(f"/admin/{page}", slowest_s=max(times))
