"""Put acts into words, in the customer's language. No decision is made here."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.answer import Fact
from bot.concepts import VERBATIM
from bot.dialogue import acts
from bot.dialogue.commands import Plan
from bot.dialogue.receipts import confirmation, outcome_of
from bot.dialogue.state import State
from bot.handoff.hours import expected_wait
from bot.language.catalogue import Catalogue, language_name
from bot.retrieval.query import Place, Retriever, Section
from bot.settings import Settings
from knowledge.base.database import now
from knowledge.base.text import in_script
from knowledge.language.identify import language_part
from knowledge.links import WEB
from knowledge.passage import Passage

MAX_RECITED = 10  # facts
MAX_TOPICS = 3
MAX_QUESTION_CHARACTERS = 80
# The sentences that stand for an act with nothing to fill in.
FIXED_SENTENCES: dict[acts.Act, str] = {
    acts.OfferPerson(): "offer",
    acts.AskContact(): "contact_wanted",
    acts.AskName(): "greeting_asking_name",
}


@dataclass(frozen=True)
class Templates:
    catalogue: Catalogue
    plan: Plan
    state: State
    retriever: Retriever
    settings: Settings

    def render(self, sequence: Sequence[acts.Act], pages: Sequence[Passage] = ()) -> str:
        """Sentences run on in one paragraph, and an action or a list of the suggested `pages` stands apart."""
        paragraphs: list[list[str]] = [[]]
        for act in sequence:
            if isinstance(act, acts.Suggest):
                paragraphs += [[self._page_list(act, pages)], []]
            elif isinstance(act, acts.ConfirmAction | acts.ReportAction):
                paragraphs += [[self._action(act)], []]
            else:
                paragraphs[-1].append(self._sentence(act))
        return "\n\n".join(filter(None, map(self.catalogue.join, paragraphs)))

    def quotation(self, quote: acts.Quote, section: Section) -> str:
        """Show the section under its page and heading, after a word on how sure the bot is."""
        lead = "try_next" if quote.is_second_try else None if quote.is_sure else "unsure"
        paragraphs = [self.catalogue.say(lead)] if lead else []
        if section.sources[0].language not in ("", language_part(self.state.locale)):
            paragraphs.append(self.catalogue.say("other_language"))
        paragraphs.append(self.sections(section.sources))
        if section.is_cut:
            paragraphs.append(self.catalogue.say("cut"))
        return "\n\n".join(paragraphs)

    def sections(self, sources: Sequence[Passage]) -> str:
        """The first section of each page stands under the page's title too."""
        paragraphs = []
        for index, source in enumerate(sources):
            is_same_page = index and sources[index - 1].path == source.path
            heading = (is_same_page and source.subheading) or source.label
            paragraphs += [f"**{heading.replace('*', '')}**", source.text] if heading else [source.text]
        return in_script("\n\n".join(paragraphs), self.state.locale)

    def _sentence(self, act: acts.Act) -> str:
        say = self.catalogue.say
        match act:
            case acts.Say("topics"):
                titles = self.retriever.titles(self.state.locale)[:MAX_TOPICS]
                return say("topics", topics=self._quoted(titles)) if titles else ""
            case acts.Say("pages_language"):
                return say("pages_language", language=language_name(self.retriever.locales[0]))
            case acts.Say(key):
                return say(key)
            case acts.Recite(key, fact_ids):
                return self._recital(key, self.state.facts_by_id(fact_ids))
            case acts.RecallQuestions(turn_ids):
                questions = [_shortened(turn.message) for turn in self.state.earlier if turn.id in turn_ids]
                return say("earlier", questions=self._quoted(questions))
            case acts.Unanswered(index):
                return say("unanswered", question=_shortened(self.plan.questions[index].query.text))
            case acts.AskWhich(choices):
                return say("which", names=self.catalogue.listing(choices, "or"))
            case acts.ConfirmErase(fact_ids, everything):
                values = [fact.value for fact in self.state.facts_by_id(fact_ids)]
                return say("confirm_erase_all") if everything else say("confirm_erase", facts=self._quoted(values))
            case acts.ReportTicket(key, ticket_id):
                return say(key, id=ticket_id, contact=self.plan.contact or "")
            case acts.PromiseReply():
                return self._promise()
        return say(FIXED_SENTENCES[act])

    def _action(self, act: acts.ConfirmAction | acts.ReportAction) -> str:
        call = self.state.call_by_id(act.call_id)
        assert call  # The policy names only those that the state has.
        return (confirmation if isinstance(act, acts.ConfirmAction) else outcome_of)(call, self.catalogue)

    def _page_list(self, suggest: acts.Suggest, pages: Sequence[Passage]) -> str:
        """A page's number is its place among the suggestions, of which the first may have been shown already."""
        urls = {Place.of(page): page.url or "" for page in pages}
        lines = []
        for number, place in list(enumerate(suggest.places, 1))[suggest.is_first_shown :]:
            label, url = in_script(place.label, self.state.locale), urls.get(place, "")
            can_link = WEB.match(url) and not {"[", "]"} & set(label)
            lines.append(f"{number}. [{label}]({url})" if can_link else f"{number}. {label}")
        lead = self.catalogue.say("other_pages" if suggest.is_first_shown else "related_pages")
        return "\n".join([lead, "", *lines])

    def _promise(self) -> str:
        state, say = self.state, self.catalogue.say
        ticket = state.changed_ticket or state.ticket or state.past_ticket
        contact = ticket.contact if ticket and state.channel.needs_contact else None
        if state.channel.has_session and ticket is not state.past_ticket:
            key = "reply_here_or_at" if contact else "reply_here"
        else:
            key = "reply_at" if contact else "reply"
        who = say(key, team=self.settings.support_team or say("team"), contact=contact or "")
        return self.catalogue.join([who, expected_wait(self.settings, self.catalogue, now())])

    def _recital(self, key: str, facts: Sequence[Fact]) -> str:
        say, named = self.catalogue.say, facts[-MAX_RECITED:]
        if key in ("salutation", "greeting_by_name", "met"):
            return say(key, name=facts[0].value)
        # A fact that is a whole statement is given back in the customer's words.
        statements = [fact for fact in named if fact.concept in VERBATIM and not fact.by_host]
        phrases = self._phrases([fact for fact in named if fact not in statements])
        quoted = [say("said", value=fact.value) for fact in statements]
        parts = {"recalled": phrases, "recalled_words": quoted} if key == "recalled" else {key: phrases + quoted}
        sentences = [say(own_key, facts=self.catalogue.listing(items)) for own_key, items in parts.items() if items]
        if len(facts) > len(named):
            sentences.append(say("and_more", count=str(len(facts) - len(named))))
        return self.catalogue.join(sentences)

    def _phrases(self, facts: Sequence[Fact]) -> list[str]:
        """Return a phrase for each concept, such as "your name is Ken"."""
        values: dict[str, list[str]] = {}
        for fact in facts:
            values.setdefault(fact.concept, []).append(fact.value)
        return [
            self.catalogue.say(
                "plan" if concept == "plan" else "facts" if own[1:] else "fact",
                label=self.catalogue.label(concept),
                value=self.catalogue.say("comma").join(own),
            )
            for concept, own in values.items()
        ]

    def _quoted(self, values: Sequence[str]) -> str:
        return self.catalogue.listing([self.catalogue.say("said", value=value) for value in values])


def _shortened(question: str) -> str:
    question = " ".join(question.split())
    return question if len(question) <= MAX_QUESTION_CHARACTERS else question[:MAX_QUESTION_CHARACTERS] + "…"
