"""Say why a call to a chat model failed, in words that hold no key and no customer's text."""

from knowledge.base.errors import LLMError


class MisconfiguredError(LLMError):
    """Only a change of settings will mend it."""


class UnavailableError(LLMError):
    """The provider is at fault, so the next call would most likely fail too."""


def explain(error: BaseException) -> LLMError:
    status, code = getattr(error, "status_code", None), getattr(error, "code", None)
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    if status in (401, 403):
        return MisconfiguredError("The LLM server refused the key. Check SUPPORTBOT_LLM_API_KEY.")
    if status == 404:
        return MisconfiguredError(
            "The LLM server doesn't know that model or address. Check SUPPORTBOT_LLM and SUPPORTBOT_LLM_BASE_URL."
        )
    if code == "insufficient_quota":
        return UnavailableError("The LLM account's quota is used up. Check its billing.")
    if status == 429:
        return UnavailableError("The LLM server is limiting the rate of calls (429).")
    if code == "context_length_exceeded" or "ContextOverflow" in kinds:
        return LLMError("The prompt overflowed the LLM's context. Lower SUPPORTBOT_PROMPT_TOKENS.")
    if isinstance(status, int) and status >= 500:
        return UnavailableError(f"The LLM server failed ({status}).")
    if isinstance(status, int):
        return LLMError(f"The LLM server rejected the request ({status} {code or ''}".strip() + ").")
    if "Timeout" in kinds:
        return UnavailableError("The LLM timed out. If it is only slow, raise SUPPORTBOT_LLM_TIMEOUT.")
    if "Connect" in kinds:
        return UnavailableError("The LLM server can't be reached. Check SUPPORTBOT_LLM_BASE_URL.")
    if "IncompleteStream" in kinds or "Protocol" in kinds:
        return LLMError("The LLM's reply was cut off, or was not a chat completion.")
    return LLMError(f"The LLM's reply could not be read ({type(error).__name__}).")
