"""`gwtrace.probe`."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from gwtrace.errors import TraceError
from gwtrace.probing.episode import UNUSED, Agent, play
from gwtrace.probing.hooks import Treatment
from gwtrace.probing.suites import SUITES, TASKS, generated, suite_called, treatments
from gwtrace.probing.targets import agent_for
from gwtrace.probing.tasks import Task, read_tasks
from gwtrace.recording.recorder import record
from gwtrace.storage.target import Target, refuse_sealed

_FINISHED = f"""
SELECT system, system_version, task, condition FROM runs
WHERE completeness = 'complete' AND condition IS NOT NULL AND (status = 'ok' OR stopped_by = '{UNUSED}')
"""
_HOPELESS = 5
"""A probe stops once this many controls in a row have failed."""


@dataclass(frozen=True)
class Plan:
    system: str
    runs: int
    """Still to make."""
    finished: int
    """Already in the output."""
    lacking: list[str]
    """The suites' hooks that the agent does not have."""


@dataclass(frozen=True)
class Probed:
    plan: Plan
    errors: dict[str, int]
    """Runs in which the agent raised, by the exception's class. They are tried again on a resume."""
    unused: list[str]
    """Hooks that the agent lists, and did not call in some run."""


def probe(
    target: str | Agent,
    output: str | os.PathLike[str],
    *,
    suites: Iterable[str] | None = None,
    tasks: int | str | os.PathLike[str] | Iterable[Task] = TASKS,
    seed: int = 0,
    endpoint: str | None = None,
    model: str | None = None,
    dry_run: bool = False,
    announce: Callable[[Plan], None] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Probed:
    """Run experiments on an agent, and record them to `output` for `assess`. The agent's tools really run.

    `target` is an agent, a built-in name or `module:factory`. `tasks` is how many to generate for each
    family and suite, or your own, or a file of them. Runs that `output` already holds are not made again.
    `announce` gets the plan before the first run.
    """
    agent = agent_for(target, endpoint, model)
    chosen = _tasks(
        tasks, [suites] if isinstance(suites, str) else list(dict.fromkeys(suites or SUITES)), seed
    )
    wanted = [(task, treatment) for task in chosen for treatment in treatments(task, agent.hooks)]
    place = Target.at(output)
    refuse_sealed(place.path)
    finished = _finished(place, agent)
    to_do = [(task, treatment) for task, treatment in wanted if (task.id, str(treatment)) not in finished]
    lacking = sorted({hook for task in chosen for hook in SUITES[task.suite].hooks} - set(agent.hooks))
    plan = Plan(agent.name, len(to_do), len(wanted) - len(to_do), lacking)
    if announce:
        announce(plan)
    return Probed(plan, {}, []) if dry_run else _carry_out(agent, plan, to_do, place.path, progress)


def _tasks(tasks: int | str | os.PathLike[str] | Iterable[Task], suites: list[str], seed: int) -> list[Task]:
    if isinstance(tasks, int):
        chosen = generated(suites, tasks, seed)
    else:
        own = read_tasks(Path(tasks)) if isinstance(tasks, str | os.PathLike) else list(tasks)
        for name in (*suites, *(task.suite for task in own)):
            suite_called(name)
        chosen = [task for task in own if task.suite in suites]
    if not chosen:
        raise TraceError("there are no tasks to run", "ask for at least one, in a suite that is chosen")
    [(id, times)] = Counter(task.id for task in chosen).most_common(1)
    if times > 1:
        raise TraceError(
            f"{times} tasks have the id {id}", "runs are paired by it, so give each task its own"
        )
    return chosen


def _finished(place: Target, agent: Agent) -> set[tuple[str, str]]:
    parts = [place.path] if place.is_file else place.path.glob("*.parquet")
    if not any(path.is_file() and path.stat().st_size for path in (*parts, *place.journals())):
        return set()
    from gwtrace.engine.runner import each_batch
    from gwtrace.reading.trace import Trace, read_trace

    system = (agent.name, getattr(agent, "version", None))

    def job(trace: Trace) -> set[tuple[str, str]]:
        batches = each_batch(trace, [_FINISHED], lambda db: db.execute(_FINISHED).fetchall())
        return {(row[2], row[3]) for rows in batches for row in rows if row[:2] == system}

    return read_trace([place.path], job, live=True)


def _carry_out(
    agent: Agent,
    plan: Plan,
    to_do: list[tuple[Task, Treatment]],
    output: Path,
    progress: Callable[[int, int], None] | None,
) -> Probed:
    errors: Counter[str] = Counter()
    unused = set()
    failed_controls = 0
    with record(output) as recorder:
        for done, (task, treatment) in enumerate(to_do, 1):
            control = treatment.name == "control"
            try:
                if not play(agent, task, treatment, recorder):
                    unused.add(treatment.name)
                failed_controls *= not control
            except TraceError:
                raise
            except Exception as error:
                errors[type(error).__name__] += 1
                failed_controls += control
                if failed_controls == _HOPELESS or errors.total() == len(to_do):
                    raise TraceError(
                        f"the agent keeps failing, last on {task.id} with {type(error).__name__}: {error}",
                        "mend it, and run the same command to resume",
                    ) from error
            if recorder.lost:
                raise TraceError(
                    f"cannot write to {output}", "free some space, and run the same command to resume"
                )
            if progress:
                progress(done, len(to_do))
    return Probed(plan, dict(errors), sorted(unused))
