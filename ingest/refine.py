"""Embed an index again with the best encoder. The quick one goes first, so that the bot can answer meanwhile."""

import logging
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

from ingest.compare import find_conflicts, is_compare_due
from ingest.report import Progress, silent
from knowledge.base.errors import ModelError
from knowledge.base.settings import KnowledgeSettings
from knowledge.encoders import SearchModels, load_encoder
from knowledge.publisher import IndexConfiguration, Publisher

MAX_PASSAGES = 10_000  # That is about a quarter of an hour on two cores. A larger index keeps the quick encoder.

log = logging.getLogger("supportbot")


def _better_encoder(publisher: Publisher, settings: KnowledgeSettings) -> str | None:
    """Name the encoder that the current index should get, if any."""
    if not (current := publisher.current) or settings.encoder or settings.search_quality == "quick":
        return None
    quick, best = SearchModels.choices(current.languages)
    is_due = current.encoder == quick.encoder and 0 < publisher.catalogue.count_passages(current) <= MAX_PASSAGES
    return best.encoder if is_due else None


def refine(publisher: Publisher, settings: KnowledgeSettings, progress: Progress = silent) -> None:
    """If this is cut short, the quick index stays in use, and the next ingest goes on from the vectors it stored."""
    if not (publisher.current and (name := _better_encoder(publisher, settings))):
        return
    log.info("The bot can answer now. Its search is being improved.")
    try:
        encoder = load_encoder(name, settings.device)
    except ModelError as error:
        log.warning("The search keeps its quick encoder. %s", error)
        return
    passages = [entry.passage for entry in publisher.catalogue.entries(publisher.current)]
    publisher.embed(passages, encoder, partial(progress, "Improving the search"))
    before = IndexConfiguration.of(publisher.current)
    configuration = replace(before, models=replace(before.models, encoder=name))
    publisher.publish(configuration, list(publisher.catalogue.documents().values()), passages, [])
    find_conflicts(publisher, settings, progress)  # A large first ingest skips this.


def refine_in_background(settings: KnowledgeSettings) -> bool:
    """Return whether there is anything to refine. The process reads the same variables and config file as this one."""
    with Publisher.open(settings) as publisher:
        if not (_better_encoder(publisher, settings) or is_compare_due(publisher)):
            return False
    command, quiet = [sys.executable, "-P", "-m", __name__, str(settings.home)], subprocess.DEVNULL
    subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    return True


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(15)  # Customers' questions come first.
    own_settings = KnowledgeSettings.load(home=sys.argv[1])
    with Publisher.open(own_settings) as own_publisher:
        refine(own_publisher, own_settings)
        find_conflicts(own_publisher, own_settings, silent)
