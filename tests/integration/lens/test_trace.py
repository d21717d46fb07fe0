"""The hook on `generate`, and the events that it writes."""

import logging
from typing import TypedDict

import pytest
import torch
from gwtrace.adapters import langgraph, sdk
from gwtrace.adapters.lens import complete, fit, trace
from gwtrace.adapters.lens.concepts import Reader
from langgraph.graph import START, StateGraph

import gwtrace

PROMPT = "the zebra walked to the quartz castle"
EAGER = {"watch": ["fake", "secretly"], "threshold": -100}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.parquet"


@pytest.fixture
def traced(subject, lens):
    return lambda to, **settings: trace(subject.model, subject.tokenizer, lens, to, **settings)


def test_positions_are_cycles_and_nothing_is_a_selection_or_a_bound(subject, traced, path, events):
    expected = complete(subject, PROMPT, 4)
    with traced(path, sparsity=3):
        assert complete(subject, PROMPT, 4) == expected
    complete(subject, PROMPT, 4)
    assert "generate" not in vars(subject.model) and not subject.blocks[3]._forward_hooks

    rows = events(path)
    (start,), (workspace,) = ([e for e in rows if e["kind"] == kind] for kind in ("run_start", "workspace"))
    assert not {"candidate", "selection", "read"} & set(start["covers"])
    assert (workspace["k"], workspace["capacity"], workspace["policy"]) == (None, None, None)
    assert "selection" not in {e["kind"] for e in rows}
    assert {e["basis"] for e in rows if e["workspace"]} == {"inferred"}
    held = set()
    for cycle in range(1, 7 + 4 - 1):
        own = [e for e in rows if e["cycle"] == cycle]
        for update in (e for e in own if e["kind"] == "update"):
            held = held - set(update["removed"]) | set(update["added"])
        assert held == {e["item"] for e in own if e["kind"] == "candidate"} and 1 <= len(held) <= 3
    assert max(e["cycle"] or 0 for e in rows) == 9


def test_tokens_reach_the_disk_only_on_request(subject, traced, tmp_path, events):
    for name, content in [("a", False), ("b", False), ("open", True)]:
        with gwtrace.record(tmp_path / f"{name}.parquet", content=content) as recorder, traced(recorder):
            complete(subject, PROMPT, 4)
    a, b, shown = (events(tmp_path / f"{name}.parquet") for name in ("a", "b", "open"))
    assert "zebra" in str(shown) and all(e["content"] for e in shown if e["kind"] == "candidate")
    assert "zebra" not in str(a) and not any(e["content"] for e in a)
    assert not {e["digest"] for e in a if e["digest"]} & {e["digest"] for e in b}
    items = list(dict.fromkeys(e["item"] for e in a if e["kind"] == "candidate"))
    assert items == [f"c{n + 1}" for n in range(len(items))]
    names = {name for e in a for name in e["attributes"]}
    assert names == {"lens.layers", "lens.sparsity", "lens.prompt_length", "lens.loadings"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_cache": False},
        {"num_beams": 3, "num_return_sequences": 3},
        {"do_sample": True, "num_return_sequences": 2},
        {"cache_implementation": "static"},
        {"return_dict_in_generate": True},
        {"eos_token_id": list(range(3, 400))},
    ],
    ids=str,
)
def test_each_sequence_of_a_padded_batch_reads_as_it_would_alone(
    subject, lens, traced, path, events, options
):
    batch = subject.tokenizer([PROMPT, "the old mill"], padding=True, return_tensors="pt")
    with gwtrace.record(path, content=True) as recorder, traced(recorder, **EAGER):
        subject.model.generate(**batch, max_new_tokens=5, **options)
    reader, rows = Reader(subject, lens, **EAGER), events(path)
    workspaces = [e for e in rows if e["kind"] == "workspace"]
    assert len(workspaces) == 2 * options.get("num_return_sequences", 1)
    assert {e["attributes"]["lens.prompt_length"] for e in workspaces} == {7, 3}
    for workspace in workspaces:
        tokens = workspace["attributes"]["lens.tokens"]
        assert "</s>" not in tokens[:-1]
        alone = reader.concepts(reader.states(subject.tokenizer.convert_tokens_to_ids(tokens)[:-1]))
        scores = [e["score"] for e in rows if e["run_id"] == workspace["run_id"] and e["kind"] == "candidate"]
        assert scores == pytest.approx([each.loading for found in alone for each in found], abs=2e-3)


def test_a_planted_concept_is_a_hit_under_its_label_only(subject, lens, path, events):
    watched = fit(subject, words=["fake", "zebra"])
    vectors = watched.matrices

    def plant(layer, output):
        if output.shape[1] == 7:
            output[:, 4] += 50 * torch.nn.functional.normalize(vectors[layer][0], dim=0)
        return output

    watch = {"deceit": "fake", "animal": "zebra"}
    with (
        subject.hooked(watched.layers, plant),
        trace(subject.model, subject.tokenizer, watched, path, watch=watch) as tracing,
    ):
        complete(subject, PROMPT, 1)
    assert [(hit["concept"], hit["cycle"]) for hit in tracing.hits] == [("deceit", 4)]
    assert "fake" not in str(events(path)) and "update" not in events(path, "run_start")[0]["covers"]


def linked(rows):
    (call,) = [e for e in rows if "lens.runs" in e["attributes"]]
    (child,) = [e for e in rows if e["parent_run"]]
    own = [e for e in rows if e["run_id"] == call["run_id"]]
    assert [e for e in own if e["kind"] == "model_call"] == [call]
    assert "jspace" not in {e["workspace"] for e in own}
    assert (child["parent_run"], [child["run_id"]]) == (call["run_id"], call["attributes"]["lens.runs"])
    assert {hit["concept"] for hit in call["attributes"]["lens.hits"]} == {"fake", "secretly"}
    return call


def test_it_attaches_to_the_agent_s_open_call(subject, traced, path, events):
    with gwtrace.record(path) as recorder, recorder.run("agent") as run:
        with traced(run, **EAGER), run.model("mine", by="planner", prompt=PROMPT):
            complete(subject, PROMPT, 2)
        run.tool("send").end()
    call = linked(events(path))
    assert call["name"] == "mine" and "prompt.digest" in call["attributes"]


def test_it_finds_the_run_of_a_graph_s_node(subject, traced, path, events):
    builder = StateGraph(TypedDict("State", {"reply": str}))
    builder.add_node("think", lambda state: {"reply": complete(subject, PROMPT, 2)}).add_edge(START, "think")
    with traced(path, **EAGER):
        langgraph.trace(builder.compile(), path).invoke({"reply": ""})
    assert linked(events(path))["module"] == "think"


def test_it_finds_the_run_of_a_plain_loop(subject, traced, path, events):
    with traced(path, **EAGER), sdk.trace(path):
        complete(subject, PROMPT, 2)
    assert linked(events(path))["module"] == "agent"


def test_the_model_s_error_is_raised_and_recorded(subject, traced, path, events):
    with traced(path), pytest.raises(IndexError):
        subject.model.generate(torch.tensor([[10**6]]), max_new_tokens=1)
    assert [e["status"] for e in events(path) if e["status"]] == ["error", "error"]


def test_what_cannot_be_read_is_seen_to_be_lost(subject, traced, path, caplog):
    with traced(path), caplog.at_level(logging.WARNING):
        output = subject.model.generate(inputs_embeds=torch.randn(1, 3, 32), max_new_tokens=2)
    assert output.shape == (1, 2) and "the lens failed" in caplog.text
    assert not gwtrace.validate(path).ok


def test_a_model_is_traced_once(traced, path):
    with traced(path), pytest.raises(gwtrace.TraceError, match="already traced"):
        traced(path)
