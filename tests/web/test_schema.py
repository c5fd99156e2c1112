import subprocess
import sys
from pathlib import Path

from tests.support.web import API_KEY


def test_schemathesis_finds_no_server_error(serve):
    client = serve(messages_per_minute=0, sessions_per_hour=0)
    line = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json"]
    line += ["--checks", "not_a_server_error", "--max-examples", "25", "--seed", "1", "--phases", "coverage,fuzzing"]
    result = subprocess.run([*line, "--header", f"Authorization: Bearer {API_KEY}"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:]
    assert "supportbot_turn_seconds_count" in client.get("/metrics").text
