"""The boundary to a chat model. LangChain is imported only once there is one to call."""

from bot.llm.client import LLM

__all__ = ["LLM"]
