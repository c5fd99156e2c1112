"""A store that is named wrongly, is down or lacks its package."""

import subprocess
import sys

import pytest
import redis
import sqlalchemy as sql

from bot import SupportBot, SupportBotError
from bot.support_bot import services_of
from tests.support import command, free_port, variables

URLS = {
    "database_url": [
        "postgresql://u:{}@{}/d",
        "mysql://u:{}@{}/d",
        "mysql://u:a@{}@{}/d",
        "oracle://u:{}@{}/d",
        "mysql://u:{}@{}/d?ssl=true",
        "mysql://u:{}@{}/d?ssl_ca=missing.pem",
    ],
    "vector_url": ["qdrant+http://:{}@{}", "milvus+http://u:{}@{}", "qdrant://:{}@{}", "pinecone://{}@{}"],
    "redis_url": ["redis://:{}@{}", "redis://:{}@{}?colour=red", "memcached://:{}@{}"],
}


@pytest.mark.parametrize(("setting", "url"), [(setting, url) for setting, own in URLS.items() for url in own])
def test_status_names_the_setting_and_no_password(home, setting, url):
    result = command("status", vector_timeout=1, **{setting: url.format("sesame", f"127.0.0.1:{free_port()}")})
    assert result.returncode == 1
    assert setting.upper() in result.stderr and len(result.stderr.splitlines()) <= 2
    assert "sesame" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("package", "extra", "settings"),
    [
        ("pymysql", "mysql", {"database_url": "mysql://127.0.0.1:1/d"}),
        ("redis", "redis", {"redis_url": "redis://127.0.0.1:1"}),
        ("qdrant_client", "qdrant", {"vector_url": "qdrant+http://127.0.0.1:1"}),
        ("pymilvus", "milvus", {"vector_url": "milvus+http://127.0.0.1:1"}),
    ],
)
def test_a_missing_extra_is_named(home, package, extra, settings):
    code = f"import sys, bot.cli; sys.modules['{package}'] = None; bot.cli.main()"
    result = subprocess.run(
        [sys.executable, "-c", code, "status"], env=variables(**settings), capture_output=True, text=True
    )
    (line,) = result.stderr.splitlines()
    assert f"[{extra}]" in line


def test_mysql_names_the_fix_for_each_refusal(mysql):
    url, taken = mysql.new_database(), mysql.new_database()
    mysql.run(f"CREATE TABLE {taken.rpartition('/')[2]}.documents (id INT)")
    for wrong, fix in {f"{url}x": "Create it", url.replace("root", "root:x"): "password", taken: "its own"}.items():
        with pytest.raises(SupportBotError, match=fix):
            SupportBot(database_url=wrong)


def test_mysql_takes_the_tls_options_of_its_own_client(mysql):
    url, authority = mysql.new_database(), mysql.folder / "ca.pem"
    for options in ("ssl-mode=REQUIRED", f"ssl-ca={authority}", "ssl_mode=disabled"):
        with SupportBot(database_url=f"{url}?{options}") as bot:
            ((_, cipher),) = services_of(bot).database.rows(sql.text("SHOW SESSION STATUS LIKE 'Ssl_cipher'"))
        assert bool(cipher) == ("disabled" not in options)
    for options in ("ssl-mode=VERIFY_CA", f"ssl-mode=VERIFY_IDENTITY&ssl-ca={authority}"):
        with pytest.raises(SupportBotError, match="certificate verify failed"):
            SupportBot(database_url=f"{url}?{options}")


def test_redis_that_wants_a_password_says_so(home, redis_server):
    redis.Redis.from_url(redis_server.url).config_set("requirepass", "sesame")
    assert "wants a password" in command("status", redis_url=redis_server.url).stderr


def test_a_restore_counts_though_the_vector_server_is_down(home):
    assert command("backup", "all.backup").returncode == 0
    result = command("restore", "all.backup", home="new", vector_url=f"http://127.0.0.1:{free_port()}")
    assert (result.returncode, "Everything is restored" in result.stderr) == (0, True)
    assert "$400" in command("ask", "What is the lost bike fee?", home="new").stdout
