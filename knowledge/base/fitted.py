"""The numbers that were fitted to data. They are read where they are used, so that a fit can vary them."""

import tomllib
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("fitted.toml")
FITTED: dict[str, dict[str, Any]] = tomllib.loads(FILE.read_text(encoding="utf-8"))
