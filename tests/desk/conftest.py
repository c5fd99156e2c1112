import pytest

from bot.desk import Desk


@pytest.fixture
def desk(bot):
    return Desk(bot)
