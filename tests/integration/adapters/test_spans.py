"""Beside OpenInference: its spans stay the same, and add no second record of a call."""

import asyncio
from collections import Counter
from importlib import import_module

import pytest
from agent_kit import frameworks, sdks
from agent_kit.trips import Agency, errand
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import gwtrace
from gwtrace.otel.processor import SpanProcessor

BESIDE = [
    (frameworks.OpenAIAgents, "openai_agents.OpenAIAgents"),
    (frameworks.GoogleADK, "google_adk.GoogleADK"),
    (frameworks.LangGraph, "langchain.LangChain"),
    (frameworks.CrewAI, "crewai.CrewAI"),
    (frameworks.AutoGen, "autogen_agentchat.AutogenAgentChat"),
    (frameworks.PydanticAI, "openai.OpenAI"),
    (sdks.LOOPS[1], "openai.OpenAI"),
    (sdks.LOOPS[7], "anthropic.Anthropic"),
    (sdks.LOOPS[9], "google_genai.GoogleGenAI"),
    (sdks.LOOPS[15], "openai.OpenAI"),
]


@pytest.mark.parametrize(("kind", "name"), BESIDE, ids=[kind.__name__ for kind, _ in BESIDE])
def test_beside_openinference(server, tape, kind, name):
    pytest.importorskip(kind.needs)
    module, _, title = name.partition(".")
    instrumentor = getattr(import_module(f"openinference.instrumentation.{module}"), f"{title}Instrumentor")()
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def spans():
        exporter.clear()
        agency = Agency()
        assert asyncio.run(kind(server.url, agency.tools()).run(server.script(*errand()))) == "CANARY-answer"
        return Counter(
            (span.attributes.get("openinference.span.kind"), span.parent is None)
            for span in exporter.get_finished_spans()
        )

    instrumentor.instrument(tracer_provider=provider)
    try:
        if module == "openai_agents":
            # Its own exporter has just been replaced by OpenInference's processor.
            import_module("agents").set_tracing_disabled(False)
        alone = spans()
        gwtrace.instrument(tape.recorder)
        provider.add_span_processor(SpanProcessor(tape.recorder))
        assert alone and spans() == alone
    finally:
        if module == "openai_agents":
            import_module("agents").set_tracing_disabled(True)
        instrumentor.uninstrument()
    assert (len(tape.events("model_call")), len(tape.events("tool_call"))) == (4, 3)
    assert tape.column("run_end", "status") == ["ok"]
    tape.breaks()
