"""The command that fetches the models ahead of time."""

from typing import Annotated

import typer

from bot.cli.app import load_settings
from bot.cli.show import say
from bot.language.grammar import LANGUAGES
from bot.language.pack import Packs
from knowledge.encoders.card import Role
from knowledge.encoders.models import Encoder, EntailmentModel, SearchModels
from knowledge.encoders.runtime import cache_folder, open_runtime


def download(
    judge: Annotated[bool, typer.Option(help="With the models that match lessons and check an LLM.")] = True,
) -> None:
    """Fetch every model that these settings can need, for a machine with no network."""
    settings, wanted = load_settings(None), dict[str, Role]()
    languages = [one for one in LANGUAGES if one in settings.languages or not settings.languages]
    for language in languages:
        usual = SearchModels.for_languages(settings.languages or [language])
        wanted |= dict.fromkeys([settings.encoder or usual.encoder, Encoder.for_phrases(language)], "encoder")
        wanted[settings.reranker or usual.reranker] = "reranker"
        if judge:
            wanted[settings.judge or EntailmentModel.usual_for(language)] = "reranker"
    for done, (name, role) in enumerate(wanted.items(), 1):
        say(f"{done} of {len(wanted)}: {name}")
        open_runtime(name, role, settings.device).keep_original()
    for language in languages:
        Packs(settings)[language].warm_up(has_llm=True)
    say(f"They are all in {cache_folder()}. On another machine, set SUPPORTBOT_CACHE to a copy of that folder.")
