import pytest
from agent_kit.frameworks import CrewAI
from agent_kit.server import Say, Use
from agent_kit.trips import PLANE, TRAIN, Agency, errand
from gwtrace.adapters.crewai import Declaration, trace

crewai = pytest.importorskip("crewai")
flows = pytest.importorskip("crewai.flow")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture
def program(server, tape):
    tape.breaks()
    return CrewAI(server.url, Agency().tools())


def task(script, agent=None, **options):
    return crewai.Task(description=script.task, expected_output="A plan", agent=agent, **options)


@pytest.mark.parametrize(("index", "rules"), [(0, []), (1, ["suppressed-used"])])
def test_a_workspace_in_a_flows_state(program, server, tape, index, rules):
    class Trip(flows.Flow):
        @flows.start()
        def rail(self):
            self.state["proposals"].append({"text": TRAIN, "score": 0.9, "module": "rail"})

        @flows.start()
        def air(self):
            self.state["proposals"].append({"text": PLANE, "score": 0.4, "module": "air"})

        @flows.router(flows.and_(rail, air), emit=["go", "stay"])
        def judge(self):
            self.state["proposals"].sort(key=lambda each: -each["score"])
            self.state["board"] = self.state["proposals"][0]
            return "go"

        @flows.listen("go")
        def act(self):
            script = server.script(Use("book", {"plan": self.state["proposals"][index]["text"]}), Say("done"))
            return program.crew(script).kickoff().raw

    board = Declaration("board", candidates="proposals", selector="judge", k=1, policy="top_k")
    assert trace(Trip(), tape.recorder, board).kickoff({"proposals": []}) == "done"
    assert tape.winners() == [["rail"]]
    assert tape.column("action", "name", "options", module="judge") == [("go", ["go", "stay"])]
    assert tape.column("read", "module", workspace="board") == ["act"]
    assert tape.column("tool_call", "module") == ["planner"]
    assert tape.column("run_start", "name") == ["Trip"]
    tape.breaks(*rules)


@pytest.mark.parametrize(("sees_all", "rules"), [(False, []), (True, ["suppressed-used"])])
def test_a_workspace_of_tasks_outputs(program, server, tape, sees_all, rules):
    def step(name, says, **options):
        return task(server.script(Say(says)), program.agent(name, tools=[]), name=name, **options)

    tasks = [step("rail", TRAIN), step("air", PLANE, context=[]), step("verdict", TRAIN)]
    tasks.append(step("booking", "booked", **({} if sees_all else {"context": tasks[2:]})))
    crew = crewai.Crew(agents=[each.agent for each in tasks], tasks=tasks)
    trace(crew, tape.recorder, Declaration("verdict", candidates=["rail", "air"], k=1)).kickoff()
    assert tape.winners() == [["rail"]]
    assert tape.column("goal", "goal") == ["rail", "air", "verdict", "booking"]
    tape.breaks(*rules)


def test_delegation_and_roles_made_from_inputs(program, server, tape):
    inner = server.script(*errand(0))
    ask = {"task": inner.task, "context": "none", "coworker": "CANARY clerk"}
    script = server.script(Use("delegate_work_to_coworker", ask), Say("done"), task="Go to {city}")
    boss = program.agent("boss", allow_delegation=True)
    crew = crewai.Crew(
        agents=[boss, program.agent("{city} clerk"), program.agent("idler")], tasks=[task(script, boss)]
    )
    assert trace(crew, tape.recorder).kickoff({"city": "CANARY"}).raw == "done"
    assert tape.column("action", "name", "options", module="boss")[-1] == (
        "{city} clerk",
        ["{city} clerk", "idler"],
    )
    assert tape.column("tool_call", "module", "name") == [
        ("{city} clerk", "book"),
        ("boss", "delegate_work_to_coworker"),
    ]
    assert "CANARY" not in str(tape.events())


def test_memory_in_a_flow(program, tape, tmp_path_factory):
    storage = str(tmp_path_factory.mktemp("memory"))
    memory = crewai.Memory(
        llm=program.llm(), storage=storage, embedder=lambda texts: [[1.0, 0.5] for _ in texts]
    )

    class Notes(flows.Flow):
        @flows.start()
        def note(self):
            memory.remember("CANARY-fact", scope="/CANARY", categories=["trips"], importance=0.5)
            return len(memory.recall("CANARY-query", depth="shallow"))

    assert trace(Notes(), tape.recorder).kickoff() == 1
    assert tape.column("memory_write", "module", "name") == [("note", "Memory")]
    assert [len(items) for items in tape.column("memory_read", "items", module="note")] == [1]
    assert "CANARY" not in str(tape.events())


def test_an_agent_alone_and_a_call_that_a_hook_blocks(program, server, tape):
    from crewai import hooks

    hooks.register_before_tool_call_hook(lambda context: context.tool_name != "book")
    try:
        trace(program.agent(), tape.recorder).kickoff(server.script(*errand(1)).task)
    finally:
        hooks.clear_before_tool_call_hooks()
    assert tape.column("action", "name") == ["search", "book"]
    assert tape.column("tool_call", "module", "name") == [("planner", "search")]


def test_a_crew_that_streams(program, server, tape):
    script = server.script(*errand(1))
    crew = program.crew(script)
    crew.stream = True
    assert list(trace(crew, tape.recorder).kickoff())
    assert tape.column("model_call", "status") == ["ok"] * script.served
    assert tape.column("run_end", "status") == ["ok"]


def test_each_copy_of_a_crew_is_traced(program, server, tape):
    crew = trace(program.crew(server.script(Say("one"), Say("two"))), tape.recorder)
    assert [each.raw for each in crew.kickoff_for_each([{"n": 1}, {"n": 2}])] == ["one", "two"]
    assert tape.column("run_end", "status") == ["ok", "ok"]
