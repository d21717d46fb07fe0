"""The rules on one batch: their cases, their violations and the first of their findings."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from gwtrace.engine.statements import rerun
from gwtrace.text import sql_literal
from gwtrace.validation.result import Finding
from gwtrace.validation.rules import Rule

_ITEMS_SHOWN = 8

# A rule needs to return only `run_id` and `message`.
_FINDINGS = """
SELECT count(*) OVER (), run_id::VARCHAR, workspace, cycle, seq, message, source, origin, items
FROM (
    SELECT
        NULL::VARCHAR AS workspace, NULL::BIGINT AS cycle, NULL::BIGINT AS seq, NULL::VARCHAR AS source,
        NULL::BIGINT AS origin, NULL::VARCHAR[] AS items
    WHERE false
    UNION ALL BY NAME ({rule}
    )
)
ORDER BY run_id::VARCHAR NULLS FIRST, seq NULLS FIRST, cycle NULLS FIRST, source NULLS FIRST, message, origin
LIMIT {limit}
"""

DETAILS = """
SELECT run_id::VARCHAR, item, cycle, arg_max(module, coalesce(score, '-infinity')), max(score)
FROM valid_events SEMI JOIN (VALUES {pairs}) AS wanted(run_id, item) USING (run_id, item)
WHERE kind = 'candidate' AND cycle IN ({cycles})
GROUP BY ALL
"""
SYSTEMS = "SELECT run_id::VARCHAR, system FROM run_states WHERE run_id::VARCHAR IN ({runs})"


@dataclass
class Tally:
    checked: int = 0
    violations: int = 0
    findings: list[tuple[Finding, int | None]] = field(default_factory=list)
    """Each with the origin of its event, where the rule gives one."""

    def add(self, other: "Tally", limit: int) -> None:
        self.checked += other.checked
        self.violations += other.violations
        self.findings = sorted(self.findings + other.findings, key=_order)[:limit]


def _order(pair: tuple[Finding, int | None]) -> tuple[object, ...]:
    """The order of `_FINDINGS`, so that the findings kept do not depend on how runs fell into batches."""
    finding = pair[0]
    keys = (finding.run_id, finding.seq, finding.cycle, finding.source, finding.message, pair[1])
    return tuple((key is not None, key) for key in keys)


def tally_all(db: DuckDBPyConnection, rules: Sequence[Rule], limit: int) -> list[Tally]:
    """One statement counts for every rule, and only a rule with suspects is asked for its findings."""
    asked = [query for rule in rules for query in (rule.cases, f"SELECT count(*) FROM ({rule.suspects}\n)")]
    rows = rerun(db, " UNION ALL ".join(f"SELECT {n}, * FROM ({query}\n)" for n, query in enumerate(asked)))
    counts = [int(count or 0) for _, count in sorted(rows)]
    return [
        _with_findings(db, rule, checked, limit) if suspects else Tally(checked)
        for rule, checked, suspects in zip(rules, counts[::2], counts[1::2], strict=True)
    ]


def tally(db: DuckDBPyConnection, rule: Rule, limit: int) -> Tally:
    [(checked,)] = db.execute(rule.cases).fetchall()
    return _with_findings(db, rule, int(checked or 0), limit)


def _with_findings(db: DuckDBPyConnection, rule: Rule, checked: int, limit: int) -> Tally:
    rows = db.execute(_FINDINGS.format(rule=rule.findings, limit=max(limit, 1))).fetchall()
    if not rows:
        return Tally(checked)
    runs = ", ".join(sql_literal(row[1] or "") for row in rows)
    systems = dict(db.execute(SYSTEMS.format(runs=runs)).fetchall())
    details = _details(db, [(row[1], row[3], sorted(row[8] or [])) for row in rows])
    findings = [
        (
            Finding(rule.id, run_id, workspace, cycle, seq, message, systems.get(run_id), source, detail),
            origin,
        )
        for (_, run_id, workspace, cycle, seq, message, source, origin, _), detail in zip(
            rows, details, strict=True
        )
    ]
    violations = rows[0][0]
    return Tally(max(checked, violations), violations, findings)


def _details(db: DuckDBPyConnection, findings: list[tuple[str, int | None, list[str]]]) -> list[str | None]:
    """For each finding's items: who proposed each in that cycle, and at what score."""
    pairs = {(run, item) for run, _, items in findings for item in items[:_ITEMS_SHOWN]}
    cycles = {cycle for _, cycle, _ in findings if cycle is not None}
    proposals = {}
    if pairs and cycles:
        values = ", ".join(f"({sql_literal(run)}, {sql_literal(item)})" for run, item in pairs)
        query = DETAILS.format(pairs=values, cycles=", ".join(map(str, cycles)))
        for run, item, cycle, module, score in db.execute(query).fetchall():
            proposals[run, cycle, item] = f" ({module})" if score is None else f" ({module}, {score:g})"

    def detail(run: str, cycle: int | None, items: list[str]) -> str:
        shown = [item + proposals.get((run, cycle, item), "") for item in items[:_ITEMS_SHOWN]]
        more = f", and {len(items) - len(shown):,} more" if len(items) > len(shown) else ""
        return f"items: {', '.join(shown)}{more}"

    return [detail(*finding) if finding[2] else None for finding in findings]
