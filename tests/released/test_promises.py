"""Each folder here was written by the release that it is named after, with pin.py."""

import json
import tarfile
from pathlib import Path

import pytest

from bot import SupportBot
from tests.released.pin import interface, stored
from tests.support import command, talk

HERE = Path(__file__).parent
RELEASES = [path.parent for path in sorted(HERE.glob("*/stored.json"))]


def test_every_documented_name_argument_setting_route_and_flag_is_still_there(bot):
    assert set((HERE / "interface.txt").read_text("utf-8").splitlines()) - interface(bot) == set()


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
@pytest.mark.parametrize("home_name", ["home", "restored"])
def test_its_home_and_its_backup_open_whole_and_the_conversation_goes_on(release, home_name, tmp_path):
    with tarfile.open(release / "store.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    if home_name == "restored":
        assert command("restore", tmp_path / "backup", home=tmp_path / home_name).returncode == 0
    with SupportBot(tmp_path / home_name) as bot:
        assert stored(bot) == json.loads((release / "stored.json").read_text("utf-8"))
        assert "added odile@example.com" in talk(bot, "odile@example.com", user="odile").text
        assert "22:30" in talk(bot, "When does the gate close?", user="odile").text
        assert "on a lead" in bot.ask("May I bring a dog?").text
