"""Work out which of a customer's facts a claim ends, so that no two contradict each other."""

from collections.abc import Sequence
from dataclasses import replace

from bot.answer import Fact
from bot.concepts import IDENTITY, NOTE, VERBATIM
from bot.dialogue.commands import Claim
from bot.dialogue.shortlist import shortlist
from bot.local.pack import Pack
from bot.local.values import slot_of
from knowledge.index.entities import Entities
from knowledge.language.terms import words


def revising(claim: Claim, facts: Sequence[Fact], pack: Pack, entities: Entities) -> Claim | None:
    """Return the claim with the facts that it ends, or None if it changes nothing."""
    is_changed, is_added = (pack.grammar.has(kind, claim.quote) for kind in ("changed", "added"))
    replaces = is_changed and not is_added
    if claim.concept == NOTE and replaces and len(pack.gist(claim.value)) <= 1:
        return None  # "We have moved" only announces the fact that follows.
    near = shortlist(f"{claim.value} {claim.quote}", facts)
    ended = [fact for fact in near if _ends(claim, fact, replaces, pack)]
    # "I don't eat beef" is a fact of its own, unless it takes back something other than a liking.
    is_restriction = claim.concept == "restriction" and all(fact.concept == "preference" for fact in ended)
    if claim.is_denial and not (ended or is_restriction):
        return None
    adds = is_added and not is_changed and claim.concept in ("language", "job")
    if claim.concept == "plan" and not replaces:  # A phone plan and a broadband plan can both be current.
        plans = [fact for fact in near if fact.concept == "plan"]
        others = [fact for fact in plans if _are_unrelated(fact.value, claim.value, entities)]
        adds, ended = bool(others), ended + [fact for fact in plans if fact not in others and not claim.is_denial]
    ends = (*claim.ends, *(fact.id for fact in ended))
    return replace(claim, ends=ends, adds=adds, is_denial=claim.is_denial and not is_restriction)


def key_words(concept: str, value: str, pack: Pack) -> str:
    """Return "jazz" for "I like jazz"."""
    slot = slot_of(value, concept, pack) if concept in VERBATIM else None
    return slot.value if slot else value


def _ends(claim: Claim, fact: Fact, replaces: bool, pack: Pack) -> bool:
    said, held = pack.gist(claim.value), pack.gist(fact.value)
    said_keys, held_keys = (pack.gist(key_words(own.concept, own.value, pack)) for own in (claim, fact))
    fact_denies = fact.concept in VERBATIM and any(pack.grammar.has(kind, fact.value) for kind in ("negation", "ended"))
    if claim.is_denial != fact_denies:
        if fact.concept in IDENTITY and fact.concept != claim.concept:
            return False
        # "I don't have a dog any more" ends the dog's name too.
        is_specific = len(said_keys) > 1 or (said_keys and pack.grammar.has("ended", claim.quote))
        return bool(held_keys and held_keys <= said) or bool(
            is_specific and said_keys <= held | pack.gist(fact.concept)
        )
    if {fact.concept, claim.concept} <= {"preference", "restriction"} and said_keys == held_keys:
        return not claim.is_denial  # "I hate olives" after "I love olives", or the same in other words.
    if fact.concept != claim.concept or claim.is_denial:
        return False
    if claim.concept not in VERBATIM:
        return replaces
    if {stem for stem in said if not stem.isdecimal()} == {stem for stem in held if not stem.isdecimal()}:
        return True  # The same statement, perhaps with another number.
    if claim.concept == "preference":  # "I prefer evening rides now", after morning rides.
        return replaces and bool(said_keys & held_keys)
    frame = said - said_keys or {word.stem for word in words(claim.value)[1:2]} & said
    return replaces and claim.concept != "restriction" and bool(frame) and frame <= held


def _are_unrelated(plan: str, other: str, entities: Entities) -> bool:
    groups = [{mention.entity.group for mention in entities.offerings_in(name)} for name in (plan, other)]
    return all(groups) and groups[0].isdisjoint(groups[1])
