import asyncio

import pytest
from agent_kit import frameworks, sdks
from agent_kit.server import Say, Use
from agent_kit.trips import BOARD, PLANE, TRAIN, Agency, errand
from gwtrace.adapters import sdk

import gwtrace

openai = pytest.importorskip("openai")


def say(server, text, prompt=""):
    messages = [{"role": "user", "content": prompt + server.script(Say(text)).task}]
    return (
        openai.OpenAI()
        .chat.completions.create(model="scripted", messages=messages)
        .choices[0]
        .message.content
    )


@pytest.mark.parametrize("how", ["instrument", "trace"])
def test_claudes_memory_tool(server, tape, how):
    pytest.importorskip("anthropic")

    def memory(command, path, **_):
        if "missing" in path:
            raise ValueError(path)
        return "CANARY-file"

    commands = [
        {"command": "create", "path": "/memories/CANARY", "file_text": "CANARY-text"},
        {"command": "view", "path": "/memories/CANARY"},
        {"command": "view", "path": "/memories/missing"},
        {"command": "str_replace", "path": "/memories/CANARY", "old_str": "a", "new_str": "CANARY"},
        {"command": "delete", "path": "/memories/CANARY"},
    ]
    program = sdks.Claude(server.url, [memory])
    gwtrace.instrument(tape.recorder) if how == "instrument" else program.trace(tape.recorder, memory=True)
    asyncio.run(program.run(server.script(*(Use("memory", each) for each in commands), Say("done"))))

    assert tape.column("memory_write", "op") == ["create", "update", "delete"]
    assert tape.column("memory_read", "basis") == ["inferred" if how == "instrument" else None]
    assert tape.column("tool_call", "status") == ["ok", "ok", "error", "ok", "ok"]
    assert "memory_read" in tape.column("run_start", "covers")[0]
    assert "CANARY" not in str(tape.events())
    tape.breaks()


def test_the_sdks_own_loops(server, tape):
    anthropic, agency = pytest.importorskip("anthropic"), Agency()
    gwtrace.instrument(tape.recorder)
    messages = [{"role": "user", "content": server.script(*errand()).task}]
    tools = list(map(anthropic.beta_tool, agency.tools()))
    claude = sdks.Claude(server.url, []).client()
    claude.beta.messages.tool_runner(
        model="scripted", max_tokens=9, messages=messages, tools=tools
    ).until_done()
    gemini = sdks.Gemini(server.url, []).client()
    gemini.models.generate_content(
        model="scripted", contents=server.script(*errand()).task, config={"tools": agency.tools()}
    )
    assert tape.column("run_start", "name") == ["anthropic", "google-genai"]
    assert (
        tape.column("tool_call", "name") == tape.column("action", "name") == ["search", "search", "book"] * 2
    )
    assert tape.column("run_end", "name") == ["end_turn", "STOP"]
    assert (len(tape.events("model_call")), len(tape.events("tool_call"))) == (8, agency.calls.total())
    tape.breaks()


@pytest.mark.parametrize("stream", [False, True])
def test_raw_and_streaming_responses(server, tape, stream):
    def options():
        return {"model": "scripted", "messages": [{"role": "user", "content": server.script(Say("hi")).task}]}

    gwtrace.instrument(tape.recorder)
    completions = openai.OpenAI().chat.completions
    list(completions.with_raw_response.create(**options(), stream=stream).parse())
    with completions.with_streaming_response.create(**options(), stream=stream) as response:
        list(response.parse())
    assert tape.column("model_call", "status", "digest") == [("ok", tape.recorder.digest("hi"))] * 2


@pytest.mark.parametrize(("shown", "rules"), [(TRAIN, []), (PLANE, ["suppressed-used"])])
def test_several_modules_in_one_run(server, tape, shown, rules):
    state = {"proposals": []}
    with sdk.trace(tape.recorder, BOARD, state=state, name="trips"):
        for name, text, score in [("rail", TRAIN, 0.9), ("air", PLANE, 0.4)]:
            with sdk.acting(name):
                state["proposals"].append({"text": say(server, text), "score": score})
        with sdk.acting("judge"):
            state["board"] = say(server, TRAIN, str(state["proposals"]))
        with sdk.acting("booker"):
            say(server, "booked", f"Book {shown}. ")
    assert tape.winners() == [["rail"]]
    assert tape.column("model_call", "module") == ["rail", "air", "judge", "booker"]
    tape.breaks(*rules)


@pytest.mark.parametrize(
    "kind", [frameworks.OpenAIAgents, frameworks.LangGraph, frameworks.CrewAI, frameworks.AutoGen]
)
def test_a_request_that_a_tool_makes_joins_the_frameworks_run(server, tape, kind):
    pytest.importorskip(kind.needs)

    async def summarise(text: str) -> str:
        """Ask a model."""
        return say(server, "short")

    gwtrace.instrument(tape.recorder)
    asyncio.run(
        kind(server.url, [summarise]).run(server.script(Use("summarise", {"text": "x"}), Say("done")))
    )
    assert tape.column("model_call", "run_id") == tape.column("run_start", "run_id") * 3
    tape.breaks()


def test_one_framework_inside_another(server, tape):
    for needs in ("agents", "langchain_openai"):
        pytest.importorskip(needs)

    async def delegate(text: str) -> str:
        """Ask another agent."""
        return await frameworks.OpenAIAgents(server.url, []).run(server.script(Say("short")))

    gwtrace.instrument(tape.recorder)
    script = server.script(Use("delegate", {"text": "x"}), Say("done"))
    asyncio.run(frameworks.LangGraph(server.url, [delegate]).run(script))
    outer, inner = tape.column("run_start", "run_id")
    assert tape.column("model_call", "run_id") == [outer, inner, outer]
