"""What the commands share: their options, and the way they open a bot."""

import shutil
from pathlib import Path
from typing import Annotated, Any

import typer

import ingest
import knowledge
from bot import SupportBot
from bot.cli.show import progress_bars
from bot.settings import Settings
from bot.support_bot import services_of
from knowledge.base.cache import cache_folder
from knowledge.base.settings import EMBEDDED
from knowledge.language.identify import CHINESE, DEFAULT_LOCALE

SAMPLE = Path(knowledge.__file__).with_name("sample")
AUTHOR = "Command line"  # The name under which commands appear in the activity log.

app = typer.Typer(
    help="A customer-support bot that answers from your documents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Home = Annotated[Path | None, typer.Option(help="The folder that holds the index and the memory.")]
Demo = Annotated[bool, typer.Option("--demo", help="Use the sample help centre, in a home of its own.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Headers = Annotated[
    list[str] | None,
    typer.Option(
        "--header", metavar="'NAME: VALUE'", help="For a private site. It is not stored.", rich_help_panel="A site"
    ),
]
Cookie = Annotated[str | None, typer.Option(metavar="'NAME=VALUE'", help="Likewise.", rich_help_panel="A site")]


def headers_of(lines: list[str] | None, cookie: str | None) -> dict[str, str]:
    parts = [line.partition(":") for line in [*(lines or []), *([f"Cookie: {cookie}"] if cookie else [])]]
    if not all(colon for _, colon, _ in parts):
        raise typer.BadParameter("Write each --header as 'Name: value'.")
    return {name.strip(): value.strip() for name, _, value in parts}


def located(home: Path | None, demo: bool, locale: str | None = None) -> dict[str, Any]:
    """Return the settings that say where the state is. The demo never touches a real home."""
    if not demo:
        return {"home": home}
    if home:
        raise typer.BadParameter("The demo has a home of its own. Leave out --home or --demo.")
    return ingest_sample(locale)


def ingest_sample(locale: str | None) -> dict[str, Any]:
    """A visitor who writes English gets only the English pages, whose models are a sixth of the download."""
    place: dict[str, Any] = EMBEDDED | {"home": cache_folder() / "demo"}
    pages = cache_folder() / "demo-pages"
    left_out = [] if locale != DEFAULT_LOCALE else [CHINESE]
    shutil.copytree(
        SAMPLE, pages, ignore=shutil.ignore_patterns(*left_out), dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    with progress_bars() as progress:
        ingest.ingest_folder(pages, force=True, progress=progress, search_quality="quick", **place)
    return place


def open_bot(
    home: Path | None, demo: bool = False, for_one_question: bool = False, locale: str | None = None
) -> SupportBot:
    """`locale` is that of the demo's visitor, if it is known."""
    bot = SupportBot(**located(home, demo, locale))
    services_of(bot).knowledge_base.is_one_shot = for_one_question
    return bot


def load_settings(home: Path | None) -> Settings:
    return Settings.load(home=home)
