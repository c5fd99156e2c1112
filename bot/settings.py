"""Every setting. docs/settings.md describes them."""

from typing import ClassVar, Literal, Self

from pydantic import DirectoryPath, Field, HttpUrl, SecretStr, model_validator

from bot.understanding.concepts import Concept, ScopeLevel
from knowledge.base.settings import CommaList, KnowledgeSettings


class Settings(KnowledgeSettings):
    knows_every_setting: ClassVar[bool] = True

    # Answers
    caution: Literal["helpful", "balanced", "cautious"] = "balanced"
    longest_message: int = Field(8000, ge=100)

    # The LLM
    llm: str | None = None
    llm_base_url: HttpUrl | None = None
    llm_api_key: SecretStr | None = None
    llm_timeout: float = Field(20, gt=0)
    condense_llm: str | None = None
    condense_prompt: str | None = None
    persona: str = "You are a friendly, concise customer-support agent."
    answer_prompt: str | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    prompt_tokens: int = Field(3000, ge=800)
    answer_tokens: int = Field(600, ge=16)
    tracing: bool = False

    # Short-term memory
    history_strategy: Literal["window", "buffer", "summary"] = "window"
    window_rounds: int = Field(5, ge=0)
    buffer_messages: int = Field(200, ge=2)
    summary_mode: Literal["whole", "tail", "chunks", "concepts"] = "tail"
    summary_after_messages: int = Field(20, ge=2)
    summary_after_tokens: int = Field(1500, ge=1)
    summary_keep: int = Field(6, ge=0)
    summary_chunk: int = Field(10, ge=2)
    summary_concepts: CommaList[str] = ()
    summary_tokens: int = Field(300, ge=30)

    # Long-term memory
    fact_storage: Literal["sql", "none"] = "sql"
    concepts: tuple[Concept, ...] = ()
    phrases: DirectoryPath | None = None
    ask_name: bool = False
    scopes: CommaList[ScopeLevel] = Field(("agent", "feature", "product", "cross-product"), min_length=1)
    agent: str = "default"
    feature: str = "default"
    product: str = "default"
    retention_days: float | None = Field(None, gt=0)

    def scope_name(self, level: ScopeLevel) -> str:
        """Each scope lies within the wider ones: two products' "billing" features are not one."""
        return {
            "agent": f"agent:{self.product}/{self.feature}/{self.agent}",
            "feature": f"feature:{self.product}/{self.feature}",
            "product": f"product:{self.product}",
        }.get(level, level)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.summary_mode == "concepts" and not self.summary_concepts:
            raise ValueError("summary_mode 'concepts' needs summary_concepts, such as ['budget']")
        if (
            self.history_strategy == "summary"
            and self.summary_after_messages + self.summary_keep > self.buffer_messages
        ):
            raise ValueError("buffer_messages must be at least summary_after_messages plus summary_keep")
        return self
