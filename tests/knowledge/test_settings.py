import re
from pathlib import Path

import pytest

from bot.settings import Settings
from knowledge.base.errors import SettingsError
from tests.support import ROOT


def test_arguments_come_before_variables_and_those_before_the_file(monkeypatch):
    Path("supportbot.toml").write_text("\ufeffwindow_rounds = 1\ncache_size = 1\ntool_calls = 1", encoding="utf-8")
    monkeypatch.setenv("SUPPORTBOT_CACHE_SIZE", "2")
    monkeypatch.setenv("SUPPORTBOT_TOOL_CALLS", "2")
    loaded = Settings.load(tool_calls=3)
    assert (loaded.window_rounds, loaded.cache_size, loaded.tool_calls, loaded.summary_keep) == (1, 2, 3, 6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window_round": 3}, "Did you mean 'window_rounds'"),
        ({"caution": "wild"}, "SUPPORTBOT_CAUTION"),
        ({"jwt_secret": "hunter2"}, "32 bytes"),
        ({"jwt_secret": "k" * 32, "api_key": "k" * 32}, "must differ"),
        ({"webhook_url": "http://127.0.0.1:1/"}, "webhook_secret"),
        ({"allowed_origins": "*"}, "no path or wildcard"),
        ({"smtp_url": "http://me:hunter2@127.0.0.1"}, "smtp"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(settings, message):
    with pytest.raises(SettingsError, match=message) as raised:
        Settings.load(**settings)
    assert "hunter2" not in str(raised.value)


def test_the_docs_describe_every_setting_and_no_other():
    documented = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/settings.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(documented) == sorted(Settings.model_fields)
