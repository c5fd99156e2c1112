"""Say why a call failed, in words that hold no key and no customer's text."""

import re
from collections.abc import Mapping
from typing import Any

from knowledge.base.errors import LLMError

COOLDOWN_S = 30  # For which a failing provider is left alone, unless it names a shorter time.
_ENDED_WELL = re.compile("stop|eos|end|complete|tool|function|.*unspecified", re.IGNORECASE)
_ERROR_IN_STREAM = "The LLM server reported an error in the middle of its reply."
_NO_CREDIT = re.compile("insufficient_quota|credit.balance", re.IGNORECASE)


class UnavailableError(LLMError):
    """The next call may well fail too."""

    cooldown_s: float = COOLDOWN_S


class TimedOutError(UnavailableError):
    pass


class MisconfiguredError(UnavailableError):
    """Only the operator can repair it."""


class RejectedError(LLMError):
    """This request was refused, which may be for what the customer wrote."""


def explain(error: BaseException) -> LLMError:
    # Google's package has the status on the cause, as `code`.
    fields = [getattr(own, name, None) for own in (error, error.__cause__) for name in ("status_code", "code")]
    status, code = next((field for field in fields if isinstance(field, int)), 0), fields[1]
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if fault := _setup_fault(error, status, f"{code} {error}"):
        return MisconfiguredError(fault)
    if code == "context_length_exceeded" or "ContextOverflow" in kinds:
        return LLMError("The prompt overflowed the LLM's context. Lower SUPPORTBOT_PROMPT_TOKENS.")
    if status == 429:
        limited = UnavailableError("The LLM server is limiting the rate of calls (429).")
        wait = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
        limited.cooldown_s = min(int(wait), COOLDOWN_S) if wait.isdecimal() else COOLDOWN_S
        return limited
    if status >= 500:
        return UnavailableError(f"The LLM server failed ({status}).")
    if status == 408 or "Timeout" in kinds:
        return TimedOutError("The LLM timed out. If it is only slow, raise SUPPORTBOT_LLM_TIMEOUT.")
    if status >= 400:
        details = [detail for detail in (code, getattr(error, "param", None)) if isinstance(detail, str)]
        return RejectedError(f"The LLM server rejected the request ({' '.join([str(status), *details])}).")
    if "Connect" in kinds:
        return UnavailableError("The LLM server can't be reached. Check SUPPORTBOT_LLM_BASE_URL.")
    if "IncompleteStream" in kinds or "Protocol" in kinds:
        return LLMError("The LLM's reply was cut off, or was not a chat completion.")
    if "APIError" in kinds or "ResponseError" in kinds:  # It has no status, since the stream had begun with 200.
        return UnavailableError(_ERROR_IN_STREAM)
    return LLMError(f"The LLM's reply could not be read ({type(error).__name__}).")


def _setup_fault(error: BaseException, status: int, text: str) -> str | None:
    if status == 401 or (status == 400 and "API_KEY_INVALID" in text):
        return "The LLM server refused the key. Check SUPPORTBOT_LLM_API_KEY."
    if status == 404:
        return "The LLM server doesn't know that model or address. Check SUPPORTBOT_LLM and SUPPORTBOT_LLM_BASE_URL."
    if status == 402 or _NO_CREDIT.search(text):
        return "The LLM account's quota or credit is used up. Check its billing."
    if isinstance(error, TypeError) and (option := re.search(r"unexpected keyword argument ('\w+')", text)):
        return f"The LLM's client has no option {option[1]}. Correct SUPPORTBOT_LLM_OPTIONS."
    return None


def raise_if_cut_off(metadata: Mapping[str, Any]) -> bool:
    """Raise if a chunk says that the reply is not whole. Return whether it gives a reason for ending at all."""
    names = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "stopReason")
    reason = next((str(metadata[name]) for name in names if metadata.get(name) not in (None, "", "other")), "")
    if reason in ("length", "max_tokens") or metadata.get("status") == "incomplete":
        raise LLMError("The LLM's reply was cut off at its limit. Raise `max_tokens` in SUPPORTBOT_LLM_OPTIONS.")
    if reason == "error":
        raise UnavailableError(_ERROR_IN_STREAM)
    if reason and not _ENDED_WELL.match(reason):
        raise LLMError(f"The LLM's provider cut the reply off ({reason[:40]}).")
    return bool(reason) or metadata.get("status") == "completed"
