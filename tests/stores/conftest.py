import pytest

from bot.settings import Settings
from bot.store.backup import back_up, restore


@pytest.fixture(scope="session")
def backup_file(ingested):
    back_up(Settings.load(home=ingested / "english"), ingested / "english.backup")
    return ingested / "english.backup"


@pytest.fixture
def filled(backup_file, tmp_path):
    """Fills the store that the settings name with the English sample, and returns them with a home."""

    def fill(**settings):
        settings["home"] = tmp_path / "store"
        restore(Settings.load(**settings), backup_file)
        return settings

    return fill


@pytest.fixture
def store(filled, backend):
    return filled(**backend)
