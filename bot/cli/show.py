"""How things look in a terminal. Text from documents, customers and models is never read as Rich's markup."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.progress import MofNCompleteColumn, Progress, TaskID
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from bot import Answer, Fact, Passage
from bot.dialogue.engine import Progress as Status
from bot.language.catalogue import catalogue_for
from knowledge.base.text import storable
from knowledge.links import WEB

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


class StatusLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "fields"):  # Those are for the server's log.
            err.print(self.format(record), style="yellow" if record.levelno > logging.INFO else "dim")


def say(text: str = "", style: str | None = None, end: str = "\n") -> None:
    out.print(storable(text), style=style, end=end)


def complain(message: str) -> None:
    err.print(Text.assemble(("Error: ", "bold red"), storable(message)))


def show_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False, default=_as_json), flush=True)


def show_listing(
    result: object, as_json: bool, headers: Sequence[str], rows: Sequence[Sequence[object]], if_none: str
) -> None:
    if as_json:
        show_json(result)
    elif rows:
        show_table(headers, rows)
    else:
        say(if_none)


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*headers, box=None, pad_edge=False, header_style="bold", show_header=any(headers))
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    out.print(table, soft_wrap=False)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def place_of(passage: Passage) -> str:
    return f"{passage.heading} ({passage.path}{f', page {passage.page}' if passage.page else ''})"


def show_reply(items: Iterator[str | Status | Answer]) -> Answer:
    """A terminal gets rendered Markdown, and is told what is happening meanwhile. A pipe gets the text as it is."""
    text = ""
    with Live(console=out, transient=True) if out.is_terminal else nullcontext() as live:
        while not isinstance(item := next(items), Answer):
            if isinstance(item, str):
                text += item
                live.update(rendered(text)) if live else say(item, end="")
            elif live:
                status = Spinner("dots", Text(catalogue_for(item.locale).tables["widget"][item.key], "dim"))
                live.update(Group(rendered(text), status))
    out.print(rendered(text) if live else "", soft_wrap=False)
    return item


def rendered(text: str) -> RenderableType:
    """HTML stays text, a line break stays one, and a link shows its address."""
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown

    markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    markdown.parsed = MarkdownIt("js-default").disable(["image", "lheading"]).parse(storable(text))
    for token in (child for block in markdown.parsed for child in block.children or ()):
        token.type = "hardbreak" if token.type == "softbreak" else token.type
    return markdown


def show_sources(answer: Answer) -> None:
    """List each source that the text cites by number. A quotation names its sections, so list its page only once."""
    is_numbered, paths = "[1]" in answer.text, [source.path for source in answer.sources]
    sources = [source for index, source in enumerate(answer.sources) if is_numbered or source.path not in paths[:index]]
    for number, source in enumerate(sources, 1):
        place = source.heading if WEB.match(source.path) else place_of(source)
        say(f"  [{number}] {place}{f' {source.url}' if WEB.match(source.url or '') else ''}", "dim")


def show_passages(passages: Sequence[Passage]) -> None:
    for passage in passages:
        say(f"{passage.score:6.2f}  {place_of(passage)}", "bold")
        out.print(Padding(Text(passage.text), (0, 0, 1, 8), expand=False), soft_wrap=False)


def show_facts(facts: Sequence[Fact]) -> None:
    if not facts:
        say("Nothing is remembered.")
        return
    rows = [
        (fact.concept, fact.value, "(set by the host)" if fact.by_host else fact.quote, fact.time, fact.ended)
        for fact in facts
    ]
    columns = 5 if any(fact.ended for fact in facts) else 4
    show_table(["Concept", "Value", "In their words", "Since", "Until"][:columns], [row[:columns] for row in rows])


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    bars = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=err, transient=True, disable=not err.is_terminal
    )
    stages: dict[str, TaskID] = {}

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage)
        bars.update(stages[stage], completed=done, total=total)

    with bars if err.is_terminal else nullcontext():
        yield advance


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return "" if value is None else storable(str(value))


def _as_json(value: object) -> object:
    if isinstance(value, Answer):
        return value.as_dict()
    return value.isoformat() if isinstance(value, datetime) else vars(value)
