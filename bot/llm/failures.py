"""Why a call failed, in words that hold no key and no customer's text, and when to stop calling."""

import re
import threading
import time
from collections.abc import Mapping
from typing import Any

from knowledge.base.errors import LLMError

FAILURES_IN_A_ROW = 3  # after which a provider is left alone,
REST_S = 30  # for this long, or for less if it says so
_ENDED_WELL = re.compile("stop|eos|end|complete|tool|function|.*unspecified", re.IGNORECASE)


class UnavailableError(LLMError):
    """The next call may well fail too."""

    rest_s: float = REST_S


class TimedOutError(UnavailableError):
    pass


class MisconfiguredError(UnavailableError):
    """Only the operator can mend it."""


class RejectedError(LLMError):
    """This request was refused, which may be for what the customer wrote."""


class Breaker:
    def __init__(self) -> None:
        self.last: UnavailableError | None = None
        self._failures, self._closes_at, self._lock = 0, 0.0, threading.Lock()

    def admit(self) -> None:
        with self._lock:
            if self.last and self._failures >= FAILURES_IN_A_ROW:
                if time.monotonic() < self._closes_at:
                    raise type(self.last)(*self.last.args)
                self._closes_at = time.monotonic() + self.last.rest_s  # this call finds out, and no other waits

    def record(self, failure: UnavailableError | None) -> None:
        with self._lock:
            self.last, self._failures = failure, self._failures + 1 if failure else 0
            self._closes_at = time.monotonic() + (failure.rest_s if failure else 0)


def explain(error: BaseException) -> LLMError:
    # Google's package has the status on the cause, as `code`.
    fields = [getattr(one, name, None) for one in (error, error.__cause__) for name in ("status_code", "code")]
    status, code = next((one for one in fields if isinstance(one, int)), 0), fields[1]
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if status == 401 or (status == 400 and "API_KEY_INVALID" in str(error)):
        return MisconfiguredError("The LLM server refused the key. Check SUPPORTBOT_LLM_API_KEY.")
    if status == 404:
        return MisconfiguredError(
            "The LLM server doesn't know that model or address. Check SUPPORTBOT_LLM and SUPPORTBOT_LLM_BASE_URL."
        )
    if status == 402 or code == "insufficient_quota":
        return MisconfiguredError("The LLM account's quota or credit is used up. Check its billing.")
    if code == "context_length_exceeded" or "ContextOverflow" in kinds:
        return LLMError("The prompt overflowed the LLM's context. Lower SUPPORTBOT_PROMPT_TOKENS.")
    if status == 429:
        limited = UnavailableError("The LLM server is limiting the rate of calls (429).")
        wait = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
        limited.rest_s = min(int(wait), REST_S) if wait.isdecimal() else REST_S
        return limited
    if status >= 500:
        return UnavailableError(f"The LLM server failed ({status}).")
    if status == 408 or "Timeout" in kinds:
        return TimedOutError("The LLM timed out. If it is only slow, raise SUPPORTBOT_LLM_TIMEOUT.")
    if status >= 400:
        details = [one for one in (code, getattr(error, "param", None)) if isinstance(one, str)]
        return RejectedError(f"The LLM server rejected the request ({' '.join([str(status), *details])}).")
    if "Connect" in kinds:
        return UnavailableError("The LLM server can't be reached. Check SUPPORTBOT_LLM_BASE_URL.")
    if "IncompleteStream" in kinds or "Protocol" in kinds:
        return LLMError("The LLM's reply was cut off, or was not a chat completion.")
    return LLMError(f"The LLM's reply could not be read ({type(error).__name__}).")


def check_finish(metadata: Mapping[str, Any]) -> None:
    """Raise if a chunk says that the reply is not whole. Not every provider's package normalises its reason."""
    names = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "stopReason")
    reason = next((str(metadata[name]) for name in names if metadata.get(name) not in (None, "", "other")), "stop")
    if reason in ("length", "max_tokens"):
        raise LLMError("The LLM's reply was cut off at its limit. Raise `max_tokens` in SUPPORTBOT_LLM_OPTIONS.")
    if not _ENDED_WELL.match(reason):
        raise LLMError(f"The LLM's provider cut the reply off ({reason[:40]}).")
