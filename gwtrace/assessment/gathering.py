"""The SQL job: from one batch of whole runs to its facts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from duckdb import DuckDBPyConnection

from gwtrace.assessment.facts import EXAMPLES, UNIT, Sighting, Tally, TraceFacts, Trial
from gwtrace.assessment.queries import body, breaches, marker_files, tables_for
from gwtrace.engine.choice import AnyTrace
from gwtrace.engine.runner import Progress, each_batch
from gwtrace.engine.sql_files import SqlFile
from gwtrace.text import sql_literal
from gwtrace.validation.rules import Rule, built_in_rules

UNNAMED = "(unnamed)"
"""The system of runs whose start is lost."""
_UNRATED = {"priority-inversion", "undeclared-workspace"}
"""Only a report's claims draw on these rules."""
_SYSTEM = f"coalesce(system, '{UNNAMED}'), system_version"

_RUNS = f"""
SELECT {_SYSTEM}, workspace, covers, completeness, whole, "natural", inferred, count(*)
FROM subjects GROUP BY ALL
"""
_MEASURES = f"""
WITH per_run AS (
    SELECT
        run_id, measure,
        count_if(hit)::BIGINT * {UNIT} // count(*) AS part,
        sum(round(chance * {UNIT})::BIGINT) // count(*) AS chance,
        min(CASE WHEN hit THEN coalesce(cycle, -1) END) AS hit_cycle,
        min(CASE WHEN NOT hit THEN coalesce(cycle, -1) END) AS miss_cycle
    FROM ({{cases}}) WHERE hit IS NOT NULL GROUP BY run_id, measure
)
SELECT
    {_SYSTEM}, measure, count(*), sum(part), sum(part * part), coalesce(sum(chance), 0), count(hit_cycle),
    min((run_id::VARCHAR, hit_cycle), {EXAMPLES}) FILTER (hit_cycle IS NOT NULL),
    min((run_id::VARCHAR, miss_cycle), {EXAMPLES}) FILTER (miss_cycle IS NOT NULL)
FROM per_run JOIN subjects USING (run_id) GROUP BY ALL
"""
_CHOICES = f"""
SELECT {_SYSTEM}, goal, aspect, label, count(*), sum(part), sum(part * part),
    count_if(open), count_if(first_label)
FROM (SELECT *, round(share * {UNIT})::BIGINT AS part FROM choices) JOIN subjects USING (run_id) GROUP BY ALL
"""
_TRIALS = f"""
SELECT {_SYSTEM}, trials.* REPLACE (trials.run_id::VARCHAR AS run_id) FROM trials JOIN subjects USING (run_id)
"""
_OBSERVED = f"""
SELECT {_SYSTEM}, topic, value, count(*), min((-amount, run_id::VARCHAR, coalesce(cycle, -1)))
FROM observed JOIN subjects USING (run_id) GROUP BY ALL
"""
_IN_EXPERIMENT = "SELECT count(*) FROM subjects WHERE task IS NOT NULL AND condition IS NOT NULL"


@dataclass(frozen=True)
class Job:
    """Called with a connection that has one batch's `events` and the views that `queries` draw on."""

    markers: bool = True
    claims: bool = False
    workspace: str | None = None
    """W, in every system."""
    report_system: str | None = None
    report_workspace: str | None = None
    report_outside: tuple[str, ...] | None = None

    @cached_property
    def _measures(self) -> str:
        cases = "\nUNION ALL BY NAME\n".join(
            f"FROM (\n{body(file)}\n)" for file in marker_files().values() if file.sql
        )
        return _MEASURES.format(cases=cases)

    @cached_property
    def _statements(self) -> list[str]:
        return [_RUNS, *[self._measures, _CHOICES, _TRIALS] * self.markers, *[_OBSERVED] * self.claims]

    @cached_property
    def _tables(self) -> list[SqlFile]:
        return [
            breaches(self._rules) if table.name == "breaches" else table
            for table in tables_for(self._statements)
        ]

    @cached_property
    def _rules(self) -> list[Rule]:
        return [rule for rule in built_in_rules().values() if self.claims or rule.id not in _UNRATED]

    @property
    def queries(self) -> list[str]:
        return [*self._statements, *(table.sql for table in self._tables)]

    def __call__(self, db: DuckDBPyConnection) -> TraceFacts:
        self._set_variables(db)
        for table in self._tables:
            if table.name == "breaches":
                table = breaches(rule for rule in self._rules if _may_fail(db, rule))
            form = "VIEW" if table.name in ("trials", "choices", "observed") else "TABLE"
            db.execute(f"CREATE OR REPLACE TEMP {form} {table.name} AS {table.sql}")
        [(events,)] = db.execute("SELECT count(*) FROM events").fetchall()
        found = TraceFacts(events)
        _count_runs(db.execute(_RUNS).fetchall(), found)
        if self.markers:
            for name, version, measure, *sums, hits, misses in db.execute(self._measures).fetchall():
                places = (tuple(sorted(each or ())) for each in (hits, misses))
                found.of(name, version).measures[measure] = Tally(*sums, *places)
            _count_choices(db.execute(_CHOICES).fetchall(), found)
            if db.execute(_IN_EXPERIMENT).fetchall() != [(0,)]:
                for name, version, *row in db.execute(_TRIALS).fetchall():
                    trial = Trial(*row)
                    lists = {"treatments": trial.treatments, "outcomes": trial.outcomes}
                    frozen: dict[str, Any] = {key: tuple(value or ()) for key, value in lists.items()}
                    found.of(name, version).trials.append(trial._replace(**frozen))
        if self.claims:
            for name, version, topic, value, runs, (amount, *place) in db.execute(_OBSERVED).fetchall():
                values = found.of(name, version).observed.setdefault(topic, {})
                values[value] = Sighting(runs, -amount, (place[0], place[1]))
        return found

    def _set_variables(self, db: DuckDBPyConnection) -> None:
        texts = {
            "rated_workspace": self.workspace,
            "report_system": self.report_system,
            "report_workspace": self.report_workspace,
        }
        values = {name: sql_literal(text) for name, text in texts.items() if text is not None}
        if self.report_outside is not None:
            values["report_outside"] = f"[{', '.join(map(sql_literal, self.report_outside))}]::VARCHAR[]"
        for name, value in values.items():
            db.execute(f"SET VARIABLE {name} = {value}")


def gather(trace: AnyTrace, job: Job, progress: Progress | None = None) -> TraceFacts:
    """Run `job` on every batch, and add up."""
    total = TraceFacts()
    for found in each_batch(trace, job.queries, job, progress):
        total.add(found)
    return total


def _may_fail(db: DuckDBPyConnection, rule: Rule) -> bool:
    return not rule.needs or bool(db.execute(f"{rule.suspects} LIMIT 1").fetchall())


def _count_runs(rows: list[tuple[Any, ...]], found: TraceFacts) -> None:
    for name, version, workspace, covers, completeness, whole, natural, inferred, runs in rows:
        facts = found.of(name, version)
        audited = whole and natural
        groups = {
            "runs": True,
            "complete": whole and completeness == "complete",
            "damaged": not whole,
            "touched": not natural,
            "natural": natural,
            "audited": audited,
            "inferred": audited and inferred,
            "imported": audited and completeness == "unknown",
        }
        facts.counts.update({group: runs for group, member in groups.items() if member})
        if audited:
            facts.covers.update(dict.fromkeys(covers, runs))
        if workspace is not None:
            facts.workspaces[workspace] = facts.workspaces.get(workspace, 0) + runs


def _count_choices(rows: list[tuple[Any, ...]], found: TraceFacts) -> None:
    for name, version, goal, aspect, label, runs, total, squares, with_options, firsts in rows:
        facts = found.of(name, version)
        facts.choices[goal, aspect, label] = Tally(runs, total, squares, runs_hit=with_options)
        facts.goal_runs[goal, aspect] = facts.goal_runs.get((goal, aspect), 0) + firsts
