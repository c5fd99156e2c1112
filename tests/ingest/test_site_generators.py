"""One page, as three real generators build it. Each HTML file in built/ is the output for the source beside it.

Sphinx 9.0 with sphinx-design and the Read the Docs theme; MkDocs 1.6 with Material 9.8; Docusaurus 3.10, classic.
"""

from pathlib import Path

import pytest

from tests.ingest.reading import sections

BUILT = Path(__file__).with_name("built")
CODE = "```\npip install --upgrade boatsync\nif [ -f boats.csv ]; then\n    boatsync push boats.csv\nfi\n```"
TABLE = "| Size | Domestic | Abroad |\n|---|---|---|\n| Small | $4 | $11 |\n| Large | $9 | $25 |"


@pytest.mark.parametrize("generator", ["sphinx", "mkdocs", "docusaurus"])
def test_a_built_page_reads_as_it_is_shown(generator):
    opening, *rest = sections(".html", (BUILT / f"{generator}.html").read_bytes())
    assert opening[1].lower() == f"Run this:\n\n{CODE}\n\nWarning\n\nA push replaces every boat.".lower()
    assert rest == [
        ("Storage > Starter", "You can store 5 GB."),
        ("Storage > Family", "You can store 200 GB."),
        ("Storage", "Every plan keeps a copy for a week."),
        ("Postage", f"1. Pack the item.\n2. Pay for its size:\n\n{TABLE}\n\n3. Drop it off."),
        ("Postage > Can I cancel?", "Yes, within a day."),
    ]
