"""The span attributes that may enter a trace. Any other might hold a prompt, an argument or a key."""

import re
from collections.abc import Mapping
from typing import Any

from gwtrace.recording.values import encodable

_LABEL_LIMIT = 200
_TYPE_NAME = re.compile(r"[\w.$:<>-]{1,120}")

# Each is stored under its GenAI name, whichever convention it came from.
COUNTS = {
    "gen_ai.usage.input_tokens": "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens": "gen_ai.usage.input_tokens",
    "llm.token_count.prompt": "gen_ai.usage.input_tokens",
    "gen_ai.usage.output_tokens": "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens": "gen_ai.usage.output_tokens",
    "llm.token_count.completion": "gen_ai.usage.output_tokens",
}
LABELS = {
    "gen_ai.provider.name": "gen_ai.provider.name",
    "gen_ai.system": "gen_ai.provider.name",
    "llm.provider": "gen_ai.provider.name",
    "gen_ai.response.model": "gen_ai.response.model",
    "gen_ai.tool.type": "gen_ai.tool.type",
}
KEYS = frozenset({*COUNTS, *LABELS, "error.type"})


def label(value: Any) -> str | None:
    """A name, cut to a length that leaves no room for a document."""
    if type(value) is not str or not value:
        return None
    return value[:_LABEL_LIMIT] if value.isascii() else encodable(value[:_LABEL_LIMIT])


def type_name(value: Any) -> str | None:
    """An error's type. Some libraries put its message there, and that is content."""
    return value if type(value) is str and _TYPE_NAME.fullmatch(value) else None


def allowed(attributes: Mapping[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for key in sorted(KEYS.intersection(attributes)):
        value = attributes[key]
        if key in COUNTS:
            if type(value) is int and 0 <= value < 2**63:
                kept.setdefault(COUNTS[key], value)
        elif value := label(value) if key in LABELS else type_name(value):
            kept.setdefault(LABELS.get(key, key), value)
    return kept
