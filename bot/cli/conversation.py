"""The commands that talk to the bot: ask and chat."""

import sys
import uuid
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

import typer

from bot import Answer, SupportBot, SupportBotError
from bot.cli.app import Demo, Home, Json, ingest_sample, open_bot
from bot.cli.show import complain, say, show_facts, show_json, show_passages, show_reply, show_sources, show_table
from bot.dialogue.request import Request
from bot.store.subjects import user_subject
from bot.support_bot import services_of
from knowledge.base.database import now
from knowledge.base.errors import InputError
from knowledge.language.identify import DEFAULT_LOCALE, identify

Session = Annotated[str | None, typer.Option(help="The conversation to go on with.")]

COMMANDS = {
    "/help": "show this list",
    "/new": "start a new conversation",
    "/why": "show the last search and the passages it found",
    "/memory": "show what is remembered about you",
    "/quit": "leave, as Ctrl-D and Ctrl-C do",
}
DEMO_WELCOME = """This is the help centre of Larkspur Cycles, an invented bike-share company. Try:
  How much is the annual membership?    Any discount if I pay by card?    東西忘在車籃裡怎麼辦？"""


def ask(
    question: str,
    user: Annotated[str | None, typer.Option(help="Who is asking. Without it, nobody is remembered.")] = None,
    session: Session = None,
    home: Home = None,
    demo: Demo = False,
    as_json: Json = False,
) -> None:
    """Answer one question."""
    with open_bot(home, demo, for_one_question=True, locale=identify(question) if demo else None) as bot:
        if as_json:
            answer = bot.ask(question, user, session)
            show_json(answer.as_dict())
        else:
            answer = _converse(bot, question, user, session)
        if answer.fallback:
            bot.check(call_llm=False)  # a script must learn of a wrong key


def chat(
    user: Annotated[str, typer.Option(help="Who is chatting.")] = "terminal",
    session: Session = None,
    home: Home = None,
    demo: Demo = False,
) -> None:
    """Hold a conversation."""
    with open_bot(home, demo, locale=DEFAULT_LOCALE) as bot, suppress(EOFError, KeyboardInterrupt):
        bot.check()
        if demo:
            say(DEMO_WELCOME)
        say("Ask a question, or type /help.\n", "dim")
        talk, read_line = _Talk(bot, user, session or uuid.uuid4().hex), _line_reader()
        while (line := read_line().strip()) not in ("/quit", "/exit"):
            talk.show_replies()
            if demo and (locale := identify(line)) != DEFAULT_LOCALE:
                ingest_sample(locale)
            if line:
                talk.handle(line)
                say()


@dataclass
class _Talk:
    bot: SupportBot
    user: str
    session: str
    last: Answer | None = None
    shown: datetime = field(default_factory=now)

    def show_replies(self) -> None:
        """Show the replies that staff have written since the customer's last line."""
        for turn in self.bot.transcript(self.user, self.session, last=20):
            if turn.author and turn.time > self.shown:
                say(f"{turn.author}:", "bold")
                show_reply(iter([turn.answer.text, turn.answer]))
                say()
                self.shown = turn.time
                services_of(self.bot).calls.mark_seen(user_subject(self.user), self.session)

    def handle(self, line: str) -> None:
        try:
            match line:
                case "/help":
                    show_table(["", ""], COMMANDS.items())
                case "/new":
                    self.session, self.last = uuid.uuid4().hex, None
                    say("Started a new conversation.")
                case "/why":
                    self._explain()
                case "/memory":
                    show_facts(self.bot.facts(self.user))
                case _ if line.startswith("/") and line[1:].isalpha():
                    raise InputError(f"There is no command {line}. Type /help for the list.")
                case _:
                    self.last = _converse(self.bot, line, self.user, self.session)
        except SupportBotError as error:
            complain(str(error))

    def _explain(self) -> None:
        if not self.last or not self.last.query:
            say("Nothing was searched for.")
            return
        say(f"Searched for: {self.last.query}")
        for fact in self.last.facts:
            say(f"Remembered: {fact.concept}: {fact.value}")
        say()
        show_passages(self.last.passages)


def _converse(bot: SupportBot, message: str, user: str | None, session: str | None) -> Answer:
    services = services_of(bot)
    with closing(services.chain.run(Request.of(services.settings, message, user, session))) as items:
        answer = show_reply(items)
    show_sources(answer)
    return answer


def _line_reader() -> Callable[[], str]:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return input
    from prompt_toolkit import PromptSession

    # Its history stays in memory: a file would keep what the bot masks or is told to forget.
    return PromptSession[str]([("bold", "> ")]).prompt
