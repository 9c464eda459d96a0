"""litellm, imported on first use (it takes seconds and a quarter of a gigabyte) and kept from phoning home."""

import importlib
import logging
import os
from functools import cache
from typing import Any

# Given no address for one of these, litellm calls OpenAI.
SELF_HOSTED = ("lm_studio", "hosted_vllm", "litellm_proxy", "custom_openai", "xinference")
# All of these are read at import.
_SWITCHES = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # otherwise it loads a .env file
    "LITELLM_LOG": "CRITICAL",
    "DEFAULT_MAX_RETRIES": "0",  # embedding calls ignore `max_retries`
}


@cache
def load_litellm() -> Any:
    """The `litellm` module. It downloads nothing, prints nothing, logs no text and never retries by itself."""
    os.environ.update(_SWITCHES)
    litellm: Any = importlib.import_module("litellm")
    litellm.telemetry = False
    litellm.disable_hf_tokenizer_download = True
    litellm.disable_aiohttp_transport = True
    litellm.suppress_debug_info = True
    litellm.turn_off_message_logging = True
    litellm.drop_params = True
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy", "openai", "httpx", "httpcore"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return litellm
