import os
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from bot import SupportBot
from bot.cli.app import SAMPLE
from ingest import ingest_folder
from tests.support.llm import ScriptedLLM

pytest_plugins = ["tests.support.backends", "tests.support.web", "tests.support.browser"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def no_settings_of_the_developers(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("SUPPORTBOT_", "OPENAI_", "LANGSMITH_")) and name != "SUPPORTBOT_CACHE":
                patch.delenv(name)
        patch.setenv("SUPPORTBOT_SEARCH_QUALITY", "quick")  # The tests of answer quality ask for the best.
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def ingested(tmp_path_factory, no_settings_of_the_developers):
    """The sample help centre, whole and in English alone, each with a home to copy."""
    root = tmp_path_factory.mktemp("ingested")
    shutil.copytree(SAMPLE, root / "docs", ignore=shutil.ignore_patterns("zh"))
    ingest_folder(root / "docs", root / "english")
    ingest_folder(SAMPLE, root / "bilingual")
    return root


@pytest.fixture
def docs(ingested, tmp_path):
    return shutil.copytree(ingested / "docs", tmp_path / "docs")


@pytest.fixture
def home(ingested, tmp_path):
    """The default home of the test's directory."""
    return shutil.copytree(ingested / "english", tmp_path / ".supportbot")


@pytest.fixture
def make_bot(home):
    with ExitStack() as bots:
        yield lambda **settings: bots.enter_context(SupportBot(**{"home": home} | settings))


@pytest.fixture
def bot(make_bot):
    return make_bot()


@pytest.fixture
def bilingual(make_bot, ingested, tmp_path):
    return make_bot(home=shutil.copytree(ingested / "bilingual", tmp_path / "bilingual"))


@pytest.fixture
def llm():
    with ScriptedLLM() as server:
        yield server


@pytest.fixture
def llm_bot(make_bot, llm):
    return make_bot(**llm.settings)
