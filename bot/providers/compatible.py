"""ChatOpenAI, with the fields that other vendors' servers want back beside a tool's result."""

import json
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI


class ChatCompatible(ChatOpenAI):
    """DeepSeek wants `reasoning_content`, OpenRouter `reasoning_details`, and Gemini a call's `extra_content`."""

    def _convert_chunk_to_generation_chunk(
        self, chunk: dict[str, Any], default_chunk_class: type, base_generation_info: dict[str, Any] | None
    ) -> ChatGenerationChunk | None:
        converted = super()._convert_chunk_to_generation_chunk(chunk, default_chunk_class, base_generation_info)
        if converted and chunk.get("choices"):
            delta, kept = chunk["choices"][0].get("delta") or {}, converted.message.additional_kwargs
            if delta.get("reasoning_content"):
                kept["reasoning_content"] = delta["reasoning_content"]
            if details := delta.get("reasoning_details"):  # As text, or LangChain would merge them by their index.
                kept["reasoning_details"] = "".join(json.dumps(detail) + "\n" for detail in details)
            for call in delta.get("tool_calls") or []:
                if call.get("extra_content"):
                    kept.setdefault("extra_content", {})[call.get("id")] = call["extra_content"]
        return converted

    def _get_request_payload(self, input_: LanguageModelInput, **options: Any) -> dict[str, Any]:
        payload = super()._get_request_payload(input_, **options)
        for message, sent in zip(self._convert_input(input_).to_messages(), payload.get("messages", []), strict=False):
            kept = message.additional_kwargs
            if "reasoning_content" in kept:
                sent["reasoning_content"] = kept["reasoning_content"]
            if "reasoning_details" in kept:
                sent["reasoning_details"] = [json.loads(line) for line in kept["reasoning_details"].splitlines()]
            for call in sent.get("tool_calls", []):
                if extra := kept.get("extra_content", {}).get(call["id"]):
                    call["extra_content"] = extra
        return payload
