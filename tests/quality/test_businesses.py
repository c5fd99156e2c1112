"""Play two invented businesses through `supportbot eval`, so that a change which loses answers fails."""

from pathlib import Path

import pytest

from tests.support import command

BUSINESSES = Path(__file__).with_name("businesses")
FLOORS = {"tea-shop": 0.82, "photo-cloud": 0.91}  # Each is two or three cases below what passes.


@pytest.mark.parametrize(("name", "floor"), FLOORS.items())
def test_the_share_of_cases_that_pass_stays_above_its_floor(name, floor):
    assert command("ingest", BUSINESSES / name / "docs", search_quality="best").returncode == 0
    evaluation = command("eval", BUSINESSES / name / "cases.yaml", "--threshold", floor)
    assert evaluation.returncode == 0, evaluation.stdout
