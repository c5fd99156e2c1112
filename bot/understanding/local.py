"""Understanding with no LLM: each clause's intent becomes a command, in the light of the turn before."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bot import turn
from bot.handoff.tickets import TICKET_ID
from bot.language.grammar import matches
from bot.language.masking import MASK
from bot.language.pack import Packs
from bot.language.replies import suggested_in
from bot.language.values import IDENTITY, NOTE, contacts_in, without_former
from bot.memory import recall
from bot.memory.facts import Profiles
from bot.memory.revision import Claim
from bot.turn import (
    MOST_SUGGESTIONS,
    AboutTicket,
    Ask,
    Chat,
    Command,
    Continue,
    Forget,
    GiveContact,
    Note,
    Recall,
    State,
)
from bot.understanding.claims import claims_of, corrected, is_name, own_contacts
from bot.understanding.clauses import (
    FORGETTING,
    LONGEST_READ,
    MOST_CLAUSES,
    SCORES,
    SMALL_TALK,
    Clause,
    clauses_of,
    read_clauses,
)
from knowledge.base.terms import length, terms, word_count
from knowledge.base.text import fold
from knowledge.knowledge_base import Snapshot

LONGEST_CHOICE = 8  # words in the reply to "Basic or Plus?"
LONGEST_DETAIL = 12  # words in "sorry, I meant ..."
LONGEST_BESIDE_CONTACT = 6  # words round a contact that is given for no other purpose
_PLAINLY: dict[str, Command] = {
    "handoff": turn.Escalate(),
    "retract": turn.Retract(),
    "more": Continue("more"),
    "failed": Continue("failed"),
    "recall_all": Recall(everything=True),
}


@dataclass(frozen=True)
class LocalUnderstander:
    packs: Packs
    profiles: Profiles

    def understand(self, state: State, snapshot: Snapshot) -> list[Command]:
        clauses = read_clauses(state.message, self.packs, snapshot.names)
        about, rest = self._about_ticket(clauses, state) if state.ticket or state.closed_ticket else ([], clauses)
        return [*about, *(_Reading(self.profiles, state, snapshot, rest).commands() if rest else ())]

    def _about_ticket(self, clauses: Sequence[Clause], state: State) -> tuple[list[Command], Sequence[Clause]]:
        """Whether the message is about the ticket or its contact, and the clauses that are about something else."""

        def read(text: str) -> dict[str, float]:
            return self.packs.of(text).about_ticket(TICKET_ID.sub("", text)[:LONGEST_READ])

        scores = {clause: read(clause.bare) for clause in clauses[:MOST_CLAUSES]}
        act, score = next(iter(read(state.message).items()))
        if act == "reopen" and score >= SCORES["ticket"] and not state.is_held:
            return [turn.Escalate()], []
        if act == "no_contact" and state.wants_contact and not contacts_in(state.message):
            return [AboutTicket("no_contact")], [
                one for one, own in scores.items() if own["other"] >= SCORES["leaving"]
            ]
        if act not in ("status", "cancel") or score < SCORES["leaving" if state.is_held else "ticket"]:
            rest = [one for one in clauses if scores.get(one, {}).get("status", 0) < SCORES["leaving"]]
            return [AboutTicket("status")] * (len(rest) < len(clauses)), rest
        others = [one for one, own in scores.items() if own["other"] >= SCORES["ticket"]]
        if any(one.intent in ("handoff", *FORGETTING) and one.is_clear for one in others):
            return [], clauses
        rest = [
            one for one in others if one.is_worded_as_question or one.intent == "statement" or contacts_in(one.text)
        ]
        return [AboutTicket("cancel" if act == "cancel" else "status")], rest


@dataclass(frozen=True)
class _Reading:
    profiles: Profiles
    state: State
    snapshot: Snapshot
    clauses: Sequence[Clause]

    def commands(self) -> list[Command]:
        if reply := self._as_a_reply():
            return reply
        commands, asking = list[Command](), list[Clause]()
        for before, clause in zip([None, *self.clauses], self.clauses, strict=False):
            for command in [*self._contacts(clause), *self._commands(clause, before)]:
                if command == Ask(clause.text):  # it may be only part of one
                    asking.append(clause)
                else:
                    commands.append(command)
        return [*commands, *map(self._ask, self._questions(asking))]

    def _as_a_reply(self) -> list[Command]:
        """What the whole message means as the answer to a question of ours, if it is one."""
        message, last, first = self.state.message, self.state.last, self.clauses[0]
        intents = {clause.intent for clause in self.clauses}
        asks_anew = "question" in intents and (first.has("question") or word_count(message) > LONGEST_CHOICE)
        if last.awaiting == "variant" and not asks_anew and (chosen := self._choice()):
            own = [clause for clause in self.clauses if clause.intent == "statement" and clause.has("self")]
            return [
                Continue("instead", chosen),
                *(Note(claim) for one in own for claim in claims_of(one, self.snapshot)),
            ]
        if picked := self._pick(intents):
            return picked
        if last.awaiting in ("erase", "erase_all") and "yes" in intents:
            return [Chat("yes" if matches("plain_yes", message) else "no")]
        if last.awaiting == "name" and len(self.clauses) == 1 and is_name(name := _detail(first)):
            names_a_page = any(self.snapshot.keywords.frequency(term) for term in terms(name) if len(term) > 1)
            is_talk = first.is_clear and first.intent != "question"
            if not (names_a_page or is_talk or first.is_worded_as_question or first.has("self")):
                return [Note(Claim("name", name, first.bare))]
        # Another agent's question in a caller's history: "yes" or "I have two" goes on with the matter in hand.
        asked_back = last.status is None and not last.awaiting and last.reply.rstrip().endswith(("?", "？"))
        if asked_back and self.state.last_query and intents <= {"yes", "no", "statement", "aside", "acknowledgement"}:
            return [Ask(f"{last.reply} {message}", is_explicit=False)]
        return []

    def _choice(self) -> str | None:
        """By its name, or by its place in our question."""
        names = self.snapshot.names
        mentions = sorted(names.variants_in(self.state.last.reply), key=lambda one: one.start)
        named = [one.name.text for one in names.variants_in(self.state.message)]
        return named[0] if named else self._by_place([*dict.fromkeys(one.name.text for one in mentions)])

    def _pick(self, intents: set[str]) -> list[Command]:
        """Of the pages that we suggested. A number is still good after another page has been read."""
        lists = (suggested_in(past.reply) for past in reversed(self.state.rounds[-MOST_SUGGESTIONS:]))
        labels, is_fresh = next(filter(None, lists), []), self.state.last.awaiting == "page"
        if not (labels or is_fresh):
            return []
        if label := self._by_place(labels) or (is_fresh and self._by_name(labels)):
            return [Continue("open", label)]
        if is_fresh and self._place() is not None:
            return [Chat("pick")]
        if is_fresh and intents <= {"yes", "more"}:
            return [Continue("open", labels[0])] if labels else []
        return [Chat("none_fits")] if is_fresh and intents <= {"no", "wrong", "failed"} else []

    def _by_place(self, offered: Sequence[str]) -> str | None:
        place = self._place()
        return offered[place] if place is not None and -len(offered) <= place < len(offered) else None

    def _place(self) -> int | None:
        """The index in "2", "the second one, please" or "not that, the third"."""
        pack, pieces = self.clauses[0].pack, clauses_of(self.state.message[:LONGEST_READ])
        meant = " ".join(piece for piece in pieces if not pack.grammar.has("denying", piece))
        said = re.findall(r"\w+", fold(pack.grammar.without(meant, "filler", "article", "picking")))
        places = [int(word) - 1 if re.fullmatch("[1-9]", word) else pack.ordinals.get(word) for word in said]
        return places[0] if places and places[1:] in ([], [0]) else None

    def _by_name(self, labels: Sequence[str]) -> str | None:
        """The message says nothing that the label doesn't. A part that several labels have names the first."""
        message, pack = self.state.message, self.clauses[0].pack
        if exact := [label for label in labels if fold(label) == fold(message)]:
            return exact[0]
        said = pack.gist(pack.grammar.without(message, "picking", "pronoun"))
        return next((label for label in labels if length(said) >= 1 and said <= pack.gist(label)), None)

    def _commands(self, clause: Clause, before: Clause | None) -> Iterable[Command]:
        is_alone = len(self.clauses) == 1 + self._count(*SMALL_TALK)
        if MASK in clause.text and is_alone and not clause.is_worded_as_question:
            return [Chat("acknowledgement")]
        if self._only_gives_a_contact(clause):
            return []
        match clause.intent:
            case "question" if self._may_forget(clause):
                return self._forget(clause)
            case "question":
                return [Ask(clause.text)]
            case "statement":
                return self._statement(clause, before)
            case "correction":
                return [self._correction(clause)]
            case "recall":
                return [self._recall(clause)]
            case "identity" | "abilities" if clause.score("question") >= SCORES["may_ask"]:
                return [Chat(clause.intent), Ask(clause.bare, may_be_talk=True)]
            case intent if intent in FORGETTING:
                return self._forget(clause)
        return [_PLAINLY.get(clause.intent) or Chat(clause.intent)]

    def _contacts(self, clause: Clause) -> list[Command]:
        is_asking = clause.intent == "question" and clause.is_worded_as_question
        if clause.intent in FORGETTING or is_asking or matches("supposing", clause.bare):
            return []
        is_for_staff = clause.intent == "handoff" and not matches("not_own_contact", clause.text)
        given = contacts_in(without_former(clause.text)) if is_for_staff or self._only_gives_a_contact(clause) else []
        return [*map(Note, own_contacts(clause)), *(GiveContact(found[0]) for _, found in given)]

    def _only_gives_a_contact(self, clause: Clause) -> bool:
        """It stands bare, or with a few words that claim it or come when one is wanted."""
        said = without_former(clause.text)
        if not (contacts := contacts_in(said)) or clause.intent in (*FORGETTING, "handoff") or clause.has("question"):
            return False
        before, after = said[: contacts[0][1].start()], said[contacts[-1][1].end() :]
        is_short = word_count(f"{before} {after}") <= LONGEST_BESIDE_CONTACT
        if own_contacts(clause):
            return is_short or clause.intent != "question"
        is_wanted = self.state.wants_contact or self._count("handoff")
        return not re.search(r"\w", before + after) or bool(
            is_wanted and is_short and not matches("not_own_contact", before)
        )

    def _statement(self, clause: Clause, before: Clause | None) -> list[Command]:
        # "My sister moved, lives in Leeds now" is about whoever the clause before was.
        is_of_another = before and before.intent == "aside" and not clause.has("self")
        is_doubtful = self._count("question") > 0 and clause.score("statement") < SCORES["beside_question"]
        is_asking = clause.has_question_mark or (clause.has("question") and clause.concept == NOTE)
        is_doubtful |= clause.concept == NOTE and not (clause.is_clear or clause.has("self"))
        if is_asking or is_doubtful:
            return [Ask(clause.text)]
        if is_of_another or MASK in clause.text or matches("supposing", clause.bare):
            return [Chat("aside")]
        claims = claims_of(clause, self.snapshot)
        if any(one.has("correction") for one in self.clauses):
            slips = {fact.concept: fact.id for fact in self.state.just_noted}
            claims = [replace(claim, corrects=slips.get(claim.concept)) for claim in claims]
        learned = self.profiles.revised("", self.state.facts, claims, self.snapshot.names)
        if learned.noted or learned.ended or learned.upheld:
            return [*map(Note, claims)]
        # "I don't have a receipt" changes no fact, and asks what to do.
        return [Chat("aside") if claims and not claims[0].denies else Ask(clause.text)]

    def _correction(self, clause: Clause) -> Command:
        detail = _detail(clause)
        for fact in reversed(self.state.just_noted):
            if claim := corrected(fact, detail, clause.bare, self.snapshot, was_asking=bool(self.state.last.query)):
                return Note(claim)
        if clause.is_worded_as_question or word_count(detail) > LONGEST_DETAIL:  # the question, put anew
            return Ask(clause.text)
        is_something = clause.pack.gist(detail) or self.snapshot.names.variants_in(detail)
        return Continue("instead", detail) if is_something else Chat("correction")

    def _recall(self, clause: Clause) -> Command:
        pack, concept, topic = clause.pack, clause.concept, recall.topic_of(clause.text, clause.pack)
        if facts := recall.asked_about(clause.text, concept, self.state.facts, pack):
            return Recall(tuple(facts))
        if concept == NOTE and not topic:
            return Recall(everything=True)
        only_memory_knows = clause.has("recalling") or (concept != NOTE and topic <= pack.vocabulary(concept))
        return Recall() if only_memory_knows else Ask(clause.text)

    def _may_forget(self, clause: Clause) -> bool:
        """ "Delete my phone number" may be about the account, or about what we remember."""
        is_likely = clause.score("forget") >= SCORES["may_forget"] and not clause.is_worded_as_question
        return is_likely and bool(recall.asked_about(clause.text, clause.concept, self.state.facts, clause.pack))

    def _forget(self, clause: Clause) -> list[Command]:
        pack, is_plain = clause.pack, clause.is_clear and matches("plain_order", clause.text.strip())
        if matches("plea_to_keep", clause.text):
            return [Chat("acknowledgement")]
        if clause.intent == "delete_data":
            return [Ask(pack.stand_ins["delete_data"]), Forget(everything=True, beyond_chat=True)]
        if clause.intent == "forget_all":
            return [Forget(everything=True, is_plain=is_plain and not self._count("question", "aside"))]
        facts = [
            fact
            for part in pack.grammar.split(clause.text, "conjunction")  # "my name and email"
            if recall.topic_of(part, pack)
            for fact in recall.asked_about(
                part, next(iter(pack.guess(part).concepts)), self.state.facts, pack, just_one=True
            )
        ]
        if not facts and (clause.intent == "forget_last" or not recall.topic_of(clause.text, pack)):
            if self._count("question"):  # "forget that, how much is it?"
                return []
            facts = [*self.state.just_noted]
        # "Delete my plan" may be for the documents too.
        asks = [] if is_plain else [Ask(clause.bare, is_explicit=False, may_be_talk=bool(facts))]
        return [Forget(tuple(facts), is_plain=is_plain), *asks]

    def _questions(self, asking: Sequence[Clause]) -> list[list[Clause]]:
        """The clauses of each question, with the story that leads up to it."""
        questions: list[list[Clause]] = [[]]
        for clause in self.clauses if asking else ():
            if clause in asking and clause.is_worded_as_question and _stands_alone(clause):
                is_complete = questions[-1] and _is_complete(questions[-1][-1], clause)
                questions += [[]] if is_complete else []
            if clause in asking or self._is_background(clause, any(one.sentence == clause.sentence for one in asking)):
                questions[-1].append(clause)
        return [*filter(None, questions)]

    def _is_background(self, clause: Clause, is_beside_question: bool) -> bool:
        """Whether it tells the search something."""
        if clause.intent == "correction" or (clause.intent == "statement" and clause.concept not in IDENTITY):
            return is_beside_question or bool(self.snapshot.names.variants_in(clause.text))
        return clause.intent == "aside" or (clause.intent == "failed" and not self.state.last_query)

    def _ask(self, clauses: Sequence[Clause]) -> Ask:
        last, facts, fallback = clauses[-1], self.state.facts, []
        if facts and last.is_worded_as_question and last.has("self"):
            fallback = [] if last.has("procedure") else recall.turned_around(last.text, facts, last.pack)
            if not fallback and last.score("recall") >= SCORES["may_recall"]:
                fallback = recall.nearest(last.text, last.concept, facts, last.pack)
        is_explicit = any(clause.is_worded_as_question for clause in clauses)
        is_problem = any(clause.score("question") >= SCORES["problem"] for clause in clauses)
        text = "".join(clause.text for clause in clauses).strip(" \t\n,;，；")
        return Ask(text, is_explicit, tuple(fallback), may_be_talk=not (is_explicit or is_problem))

    def _count(self, *intents: str) -> int:
        return sum(clause.intent in intents for clause in self.clauses)


def _is_complete(clause: Clause, following: Clause) -> bool:
    """In "what about Pro, is it dearer?" the first part only names the subject."""
    asks_nothing = not clause.pack.grammar.has("question", clause.pack.grammar.without(clause.bare, "fragment"))
    names_a_subject = clause.has("fragment") and asks_nothing and clause.sentence == following.sentence
    return clause.is_worded_as_question and not names_a_subject


def _stands_alone(clause: Clause) -> bool:
    """ "Can I fix it?" only finishes the question before."""
    grammar = clause.pack.grammar
    rest = grammar.without(clause.bare, "continuing")
    size = length(clause.pack.gist(grammar.without(rest, "question", "pronoun")))
    return size >= (3 if grammar.has("pronoun", rest) else 1 if clause.has("question") else 2)


def _detail(clause: Clause) -> str:
    """ "Porto", of "oops, I meant Porto, not Lisbon"."""
    grammar = clause.pack.grammar
    pieces = [*clauses_of(without_former(clause.bare))]
    meant = [
        piece for piece in pieces if not grammar.has("denying", piece) and grammar.trim(piece, "correction", "filler")
    ]
    said = grammar.split((meant or pieces or [""])[-1], "restating", "clarifying")
    parts = (grammar.trim(part, "correction", "filler", "article", "self") for part in reversed(said))
    return next(filter(None, parts), "")
