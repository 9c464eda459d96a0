"""The `[embedding]` table."""

from typing import Literal, Self, cast

from pydantic import Field, model_validator

from .section import Section

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"


class EmbeddingSettings(Section):
    """The model that turns text into vectors. After a change, memories are embedded again in the background."""

    provider: Literal["onnx", "litellm", "none"] = "onnx"
    """`onnx` runs on this machine, `litellm` sends text to the model's host, and `none` leaves keyword recall only."""
    model: str = Field(default=DEFAULT_MODEL, min_length=1)
    """For `onnx`, a Hugging Face repository or the full path of a folder, with `tokenizer.json` and an ONNX file.
    For `litellm`, a name such as `openai/text-embedding-3-large`, `mistral/mistral-embed` or
    `ollama/nomic-embed-text`."""
    onnx_file: str | None = None
    """The model's file in its repository or folder. By default the quantized one, or else `model.onnx`."""
    pooling: Literal["mean", "cls"] = "mean"
    """How an ONNX model's token vectors become one. Its model card says which it was trained with. The suggested
    multilingual model defaults to `cls`."""
    query_prefix: str = ""
    """Put before each query, for models that ask for one, such as `query: `."""
    document_prefix: str = ""
    """Put before each stored passage, such as `passage: `."""
    api_base: str | None = None
    """The address of the `litellm` model's server, when it is not the provider's usual one."""
    api_key_env: str | None = None
    """The environment variable that holds the key for the `litellm` model, such as `OPENAI_API_KEY`."""
    prompt_wait_ms: int = Field(default=300, ge=0)
    """How long a prompt waits for a `litellm` model before it is matched by keywords alone."""

    @model_validator(mode="before")
    @classmethod
    def _pooling_of_the_suggested_model(cls, given: object) -> object:
        is_suggested = isinstance(given, dict) and cast("dict[str, object]", given).get("model") == MULTILINGUAL_MODEL
        return {"pooling": "cls", **cast("dict[str, object]", given)} if is_suggested else cast("object", given)

    @model_validator(mode="after")
    def _litellm_names_its_model(self) -> Self:
        if self.provider == "litellm" and self.model == DEFAULT_MODEL:
            raise ValueError('provider = "litellm" needs a model, such as model = "ollama/nomic-embed-text"')
        return self
