"""The command that fetches the models ahead of time."""

from bot.cli.app import load_settings
from bot.cli.show import say
from bot.language.catalogue import shipped
from bot.local.pack import Packs
from knowledge.base.cache import cache_folder
from knowledge.encoders.card import Role
from knowledge.encoders.models import SearchModels, phrase_encoder
from knowledge.encoders.runtime import open_runtime
from knowledge.language.identify import language_part


def download() -> None:
    """Fetch every model that these settings can need, for a machine with no network."""
    settings, wanted = load_settings(None), dict[str, Role]()
    languages = settings.languages or sorted({language_part(locale) for locale in shipped()})
    for language in languages:
        for usual in SearchModels.choices(settings.languages or [language]):
            wanted |= dict.fromkeys([settings.encoder or usual.encoder, phrase_encoder(language)], "encoder")
            wanted[settings.reranker or usual.reranker] = "reranker"
    for done, (name, role) in enumerate(wanted.items(), 1):
        say(f"{done} of {len(wanted)}: {name}")
        open_runtime(name, role, settings.device).keep_original()
    packs = Packs(settings, lambda: None)
    for language in languages:
        packs.for_locale(language).warm_up()
    say(f"They are all in {cache_folder()}. On another machine, set SUPPORTBOT_CACHE to a copy of that folder.")
