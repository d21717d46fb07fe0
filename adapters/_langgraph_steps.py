"""One invocation of a graph or subgraph: its supersteps, its nodes' writes and its routes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langgraph.constants import END, START
from langgraph.pregel import Pregel
from langgraph.types import Command, Overwrite, Send

from gwtrace import Run

from ._declaration import fields_of
from ._gate import Gate, Paused
from ._langgraph_watch import Channel, Plan
from ._pool import Pool
from ._session import Session
from ._state import UNKNOWN, SharedState, Step, entries


@dataclass
class Task:
    """One run of a node. `writes` stays None unless it succeeds."""

    scope: "Scope"
    node: str
    module: str
    sent: bool
    writes: list[tuple[str, Any]] | None = None
    interrupted: bool = False
    nested: bool = False
    settled: set[Gate] = field(default_factory=set)


@dataclass
class Carry:
    """What a run that was cut short leaves for the one that resumes it, by path in the graph."""

    run_id: str
    gates: dict[str, Paused] = field(default_factory=dict)
    finished: dict[str, list[tuple[str, list[tuple[str, Any]]]]] = field(default_factory=dict)
    """Nodes that finished in the cut step. LangGraph applies their writes without running them again."""


class Trip(Session):
    """A session, with what LangGraph's runs add to it."""

    def __init__(self, run: Run, functions: Mapping[str, str], resumes: bool, before: Carry | None) -> None:
        super().__init__(run)
        self.functions = functions
        self.resumes = resumes
        self.before = before
        self.after = Carry(run.id)
        self.idle: dict[str, list[Gate]] = {}
        """Subgraphs' own workspaces, between their invocations."""
        self.frames: set[UUID] = set()
        self.message_digests: dict[int, tuple[Any, Any, str | None]] = {}

    def rest(self) -> None:
        """One invocation is over, and the next will go on with the same run and workspaces."""
        self.frames.clear()
        for module in {opened.module for opened in self._waiting}:
            self.release_calls(module)
        for gate, pool in self.pools.items():
            gate.finish(pool, True)
            self.idle[gate.workspace.name] = [gate]
        self.pools.clear()


class Scope:
    def __init__(
        self,
        trip: Trip,
        plan: Plan | None,
        live: dict[str, Channel],
        found: dict[str, Any],
        owner: Task | None,
    ) -> None:
        """`live` are the run's channels, and `found` their values before its input."""
        self.trip, self.plan, self.owner = trip, plan, owner
        self.prefix = "" if owner is None else f"{owner.module}/"
        self._live = live
        self._step: int | None = None
        self._tasks: dict[str, Task] = {}
        self._state: SharedState | None = None
        self._pools: dict[Gate, Pool] = {}
        self._shared: dict[Gate, int] = {}
        self._found: dict[str, Any] | None = found
        self._values: dict[str, Any] = {}
        self._replayed = trip.before.finished.pop(self.prefix, []) if trip.before else []

    def start(self, node: str, metadata: Mapping[str, Any]) -> Task:
        """A node starts. The first of a superstep finds the last one's writes applied."""
        sent = metadata["langgraph_path"][0] == "__pregel_push"
        task = Task(self, node, self.prefix + node, sent)
        if node == START:
            return task
        if (step := metadata["langgraph_step"]) != self._step:
            self._step = step
            self._settle()
        self._tasks[metadata["langgraph_checkpoint_ns"]] = task
        if self.plan is not None and not sent and node in self.plan.graph.nodes:
            keys = entries(self.plan.graph.nodes[node].channels)
            function = self.trip.functions.get(task.module) or self.trip.functions.get(node, UNKNOWN)
            if self._state is not None:
                self._state.read(task.module, function, keys)
            for gate in self._pools:
                if gate.held and gate.declared.key in keys:
                    gate.workspace.read(task.module, function=function, basis="inferred")
        return task

    def finish(self, task: Task, output: Any) -> None:
        task.writes = list(self._writes(output))
        self.trip.release_calls(task.module, task.writes)
        builder = getattr(self.plan and self.plan.graph, "builder", None)
        ends = getattr(builder and builder.nodes.get(task.node), "ends", None)
        for command in entries(output):
            if isinstance(command, Send):
                self._route(task, [command], ends)
            elif isinstance(command, Command) and command.graph != Command.PARENT:
                self._route(task, entries(command.goto), ends)

    def branch(self, task: Task, position: int, result: Any) -> None:
        """A conditional edge answered. A node's steps are itself, its writes, then each of its edges."""
        builder = getattr(self.plan and self.plan.graph, "builder", None)
        branches = list(builder.branches.get(task.node, {}).values()) if builder else []
        if 0 <= (index := position - (2 if task.node == START else 3)) < len(branches):
            ends = branches[index].ends
            chosen = [ends.get(to) if ends and not isinstance(to, Send) else to for to in entries(result)]
            self._route(task, chosen, ends and ends.values())

    def visible(self) -> dict[Gate, Pool]:
        """This graph's workspaces, its parents', and any other that has just one instance."""
        pools, scope = dict(self._pools), self
        while scope.owner is not None:
            scope = scope.owner.scope
            own = {id(gate.declared) for gate in pools}
            pools |= {gate: pool for gate, pool in scope._pools.items() if id(gate.declared) not in own}
        if len(pools) < len(self.trip.pools):
            instances = Counter(id(gate.declared) for gate in self.trip.pools)
            pools |= {
                gate: pool
                for gate, pool in self.trip.pools.items()
                if instances[id(gate.declared)] == 1 and gate not in pools
            }
        return pools

    @property
    def interrupted(self) -> bool:
        return any(task.interrupted for task in self._tasks.values())

    def close(self, clean: bool) -> None:
        """The graph has ended: `clean` between supersteps, or else perhaps within one."""
        values = self._read()
        if self.interrupted or not (clean or any(v is not self._values.get(k) for k, v in values.items())):
            done = [(task.module, task.writes) for task in self._tasks.values() if task.writes is not None]
            self.trip.after.finished[self.prefix] = self._replayed + done
        else:
            self._settle()
        self._live, self._values, self._tasks, self._state = {}, {}, {}, None
        for gate, pool in self._pools.items():
            self.trip.after.gates[self.prefix + gate.declared.key] = gate.pause(pool)
            if self.owner is None:
                continue
            if gate not in self._shared:
                gate.finish(pool, clean)
                self.trip.idle.setdefault(self.prefix + gate.declared.key, []).append(gate)
                continue
            self.trip.pools[gate] = outer = self.owner.scope._pools[gate]
            if gate.decisions > self._shared[gate] and gate in self.owner.settled:
                outer.standing, outer.open = pool.standing, pool.open

    def _read(self) -> dict[str, Any]:
        return {key: channel.get() for key, channel in self._live.items() if channel.is_available()}

    def _settle(self) -> None:
        self._values = values = self._read()
        tasks, self._tasks = [task for task in self._tasks.values() if task.writes is not None], {}
        if self._found is not None:
            found, self._found = self._found, None
            return self._begin(found, values)
        done, self._replayed = self._replayed + [(task.module, task.writes or []) for task in tasks], []
        writes: dict[str, list[tuple[str, Any]]] = {}
        for module, written in done:
            for key, value in written:
                writes.setdefault(key, []).append((module, value))
        nested = {task.module for task in tasks if task.nested}
        step = Step(values, writes, [module for module, _ in done], nested)
        for gate, pool in self._pools.items():
            decisions = gate.decisions
            settled = [task.module for task in tasks if gate in task.settled]
            gate.advance(pool, step, settled)
            if self.owner is not None and (settled or gate.decisions > decisions):
                self.owner.settled.add(gate)
        if self._state is not None:
            self._state.advance(step)

    def _begin(self, found: dict[str, Any], values: dict[str, Any]) -> None:
        if self.plan is None or not self.plan.keys:
            return
        trip, outer = self.trip, self.owner.scope._pools if self.owner and not self.owner.sent else {}
        inherits = self.owner is not None
        source = self.prefix + START
        for declared in self.plan.declared:
            name = self.prefix + declared.key
            pool = Pool(declared, trip.run.recorder.digest)
            gate = next((each for each in outer if each.declared is declared), None)
            if gate is not None and declared.key in entries(self.plan.graph.output_channels):
                self._shared[gate] = gate.decisions
                pool.standing, pool.open = dict(outer[gate].standing), list(outer[gate].open)
            elif trip.idle.get(name) and not (self.owner and self.owner.sent):
                gate = trip.idle[name].pop()
            else:
                gate = Gate(trip.run, declared, trip.unique(name), trip.ids)
            self._pools[gate] = trip.pools[gate] = pool
            pool.advance(Step(found if found or not inherits else values))
            gate.begin(pool, values, source)
            if trip.resumes and any(found.get(key) for key in declared.keys):
                gate.resume(pool, trip.before.gates.pop(name, None) if trip.before else None)
            pool.open += pool.advance(Step(values, default_writer=source))[0]
            if inherits and gate not in self._shared and not gate.held and not found:
                pool.open = pool.offers()
        keys = [key for key in self.plan.keys if all(key not in each.keys for each in self.plan.declared)]
        if keys:
            self._state = SharedState(trip.run.workspace(trip.unique(f"{self.prefix}state")), keys, trip.ids)
            self._state.restore(values if inherits else found, source)
            self._state.advance(Step(values, default_writer=source))

    def _writes(self, output: Any) -> Iterator[tuple[str, Any]]:
        commands = isinstance(output, list | tuple) and any(isinstance(each, Command) for each in output)
        for part in output if commands else [output]:
            if isinstance(part, Command):
                if part.graph == Command.PARENT:
                    continue
                part = part.update
            pairs: Any = fields_of(part)
            if self.plan is not None and self.plan.keys == ["__root__"]:
                pairs = {"__root__": part}
            elif pairs is None:
                pairs = dict(part or ()) if self.plan is not None and self.plan.keys else {}
            for key, value in pairs.items():
                yield key, value.value if isinstance(value, Overwrite) else value

    def _route(self, task: Task, chosen: list[Any], options: Any) -> None:
        """Only a node's name is recorded: anything else that a router returns may be content."""
        names = dict.fromkeys(options) if options else None
        for to in chosen:
            to = to.node if isinstance(to, Send) else to
            if isinstance(to, str) and (to == END or (self.plan is not None and to in self.plan.graph.nodes)):
                self.trip.run.action(to, by=task.module, options=names and list({**names, to: None}))


def called_graph(task: Task) -> Plan | None:
    """The graph that a node's function calls, if LangGraph found just one. Its routes can be named."""
    node = task.scope.plan.graph.nodes.get(task.node) if task.scope.plan else None
    graphs = node.subgraphs if node else ()
    return Plan(graphs[0]) if len(graphs) == 1 and isinstance(graphs[0], Pregel) else None
