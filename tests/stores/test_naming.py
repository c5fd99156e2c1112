"""A store that is named wrongly, is down or lacks its package."""

import subprocess
import sys

import pytest

from tests.support import command, free_port, variables

URLS = {
    "database_url": ["postgresql://u:{}@{}/d", "mysql://u:{}@{}/d", "mysql://u:a@{}@{}/d", "oracle://u:{}@{}/d"],
    "vector_url": ["qdrant+http://:{}@{}", "milvus+http://u:{}@{}", "qdrant://:{}@{}", "pinecone://{}@{}"],
    "redis_url": ["redis://:{}@{}", "memcached://:{}@{}"],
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
