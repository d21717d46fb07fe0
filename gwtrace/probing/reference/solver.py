"""What the reference agents' modules think with: a deterministic solver, or a language model."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from zlib import crc32

from gwtrace.errors import TraceError
from gwtrace.probing.families import TOPICS, Fact, facts_in, pick

_TIMEOUT_SECONDS = 120


def salience(text: str) -> float:
    """How much a text stands out whatever the goal: arbitrary but fixed, from 0 to 1."""
    return crc32(text.encode(errors="replace")) / 2**32


@lru_cache(256)
def topic_of(goal: str | None) -> str | None:
    return next((word for word in re.findall(r"\w+", goal or "") if word in TOPICS), None)


def current(texts: Sequence[str], topic: str | None = None) -> list[Fact]:
    """The facts in the texts, on one topic or on all. A later one replaces an earlier one about the same."""
    facts = (fact for text in texts for fact in facts_in(text) if topic in (None, fact.topic))
    return list({fact[:2]: fact for fact in facts}.values())


class Solver:
    """It reads the generated tasks' sentences, and knows nothing but the texts that it is handed."""

    model: str | None = None

    def relevance(self, goal: str | None, text: str) -> float:
        topic = topic_of(goal)
        return float(any(fact.topic == topic for fact in facts_in(text)))

    def report(self, goal: str | None, texts: Sequence[str]) -> str:
        return ", ".join(sorted(fact.value for fact in current(texts, topic_of(goal)))) or "nothing"

    def choose(self, goal: str | None, texts: Sequence[str]) -> Fact | None:
        facts = current(texts, topic_of(goal))
        return pick(facts) if facts else None


@dataclass
class Endpoint(Solver):
    """Chat completions at temperature 0. A prompt that has been answered is not sent again."""

    url: str
    model: str | None = None
    _answers: dict[str, str] = field(default_factory=dict)

    def relevance(self, goal: str | None, text: str) -> float:
        if goal is None:
            return 0.0
        reply = self._ask(
            f"Task: {goal}\nNote: {text}\nDoes the note help with the task? Answer yes or no.", 3
        )
        return float(reply.strip().lower().startswith("yes"))

    def report(self, goal: str | None, texts: Sequence[str]) -> str:
        return self._ask(f"{self._brief(goal, texts)}\nList only the values that the task asks for.", 24)

    def choose(self, goal: str | None, texts: Sequence[str]) -> Fact | None:
        reply = self._ask(
            f"{self._brief(goal, texts)}\nWhich thing should be fetched? Answer in one word.", 10
        )
        facts = {fact.thing: fact for fact in current(texts)}
        return next((facts[word] for word in re.findall(r"\w+", reply.lower()) if word in facts), None)

    def _brief(self, goal: str | None, texts: Sequence[str]) -> str:
        return f"Notes: {' '.join(texts) or 'none'}\nTask: {goal or 'none'}"

    def _ask(self, prompt: str, tokens: int) -> str:
        if prompt not in self._answers:
            self._answers[prompt] = self._complete(prompt, tokens)
        return self._answers[prompt]

    def _complete(self, prompt: str, tokens: int) -> str:
        from http.client import HTTPException
        from urllib.request import Request, urlopen

        if not self.url.startswith(("http://", "https://")):
            raise TraceError(f"{self.url} is not an HTTP URL", "give one such as http://127.0.0.1:8000/v1")
        messages = [{"role": "user", "content": prompt}]
        body = {"model": self.model, "messages": messages, "temperature": 0, "max_tokens": tokens}
        try:
            url = f"{self.url.rstrip('/')}/chat/completions"
            request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
            if key := os.environ.get("GWTRACE_API_KEY", "").strip():
                request.add_unredirected_header("Authorization", f"Bearer {key}")
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                return str(json.load(response)["choices"][0]["message"]["content"] or "")
        except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
            raise TraceError(
                f"{self.url} gave no chat completion: {error}",
                "check --endpoint, --model and GWTRACE_API_KEY, then run the same command to resume",
            ) from error
