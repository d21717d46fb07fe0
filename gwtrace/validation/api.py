"""`gwtrace.validate`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from duckdb import DuckDBPyConnection

from gwtrace.engine.runner import Progress, each_batch
from gwtrace.engine.sql_files import SqlFile
from gwtrace.reading.files import PathLike
from gwtrace.reading.trace import Trace, read_trace
from gwtrace.validation.result import Finding, RuleResult, Status, Validation
from gwtrace.validation.rules import Rule, built_in_rules, read_rules, unknown_id
from gwtrace.validation.tally import DETAILS, SYSTEMS, Tally, tally

_TOTALS = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM runs)"


def validate(
    *paths: PathLike | Iterable[PathLike],
    live: bool = False,
    require: Iterable[str] = (),
    rules: PathLike | Iterable[PathLike] = (),
    max_findings: int = 10,
    progress: Progress | None = None,
) -> Validation:
    """Check a trace against every rule. Each path is a file, a folder or a glob.

    `live` lets runs be unfinished. A rule in `require` must have evidence. `rules` names folders of your own
    SQL rules. At most `max_findings` are kept for each rule. Raises `TraceError` if the trace cannot be read,
    or one of your rules cannot be run.
    """
    built_in, own = built_in_rules(), read_rules(flatten_paths([rules]))
    required = [require] if isinstance(require, str) else list(require)
    for wanted in required:
        if wanted not in built_in and wanted not in own:
            raise unknown_id(wanted, [*built_in, *own])

    def job(trace: Trace) -> Validation:
        return check(
            trace, list(built_in.values()), live, required, max_findings, progress, own=list(own.values())
        )

    return read_trace(flatten_paths(paths), job, live=live)


def flatten_paths(paths: Iterable[PathLike | Iterable[PathLike]]) -> list[PathLike]:
    return [path for each in paths for path in ([each] if isinstance(each, str | os.PathLike) else each)]


def check(
    trace: Trace,
    rules: Sequence[Rule],
    live: bool = False,
    required: Sequence[str] = (),
    max_findings: int = 10,
    progress: Progress | None = None,
    *,
    own: Sequence[SqlFile] = (),
) -> Validation:
    """Run `rules`, and an auditor's `own`, on an open trace."""
    own_totals = []
    if own:
        from gwtrace.validation.own_rules import tally_own

        own_totals = tally_own(trace, own, live, max_findings)

    def job(db: DuckDBPyConnection) -> tuple[int, int, list[Tally]]:
        [(events, runs)] = db.execute(_TOTALS).fetchall()
        return events, runs, [tally(db, rule, max_findings) for rule in rules]

    queries = [_TOTALS, DETAILS, SYSTEMS, *(rule.file.sql for rule in rules)]
    events, runs, totals = 0, 0, [Tally() for _ in rules]
    for batch_events, batch_runs, tallies in each_batch(trace, queries, job, progress, live=live):
        events += batch_events
        runs += batch_runs
        for total, part in zip(totals, tallies, strict=True):
            total.add(part, max_findings)
    tallied = [*zip(rules, totals, strict=True), *own_totals]
    results = [
        RuleResult(rule.id, _status(total), total.checked, total.violations, rule.group, rule.id in required)
        for rule, total in tallied
    ]
    findings = [each for _, total in tallied for each in total.findings]
    return Validation(events, runs, results, _explained(trace, findings))


def _status(total: Tally) -> Status:
    return "fail" if total.violations else "pass" if total.checked else "no-evidence"


def _explained(trace: Trace, findings: list[tuple[Finding, int | None]]) -> list[Finding]:
    """Say where each malformed event lies, and what is wrong with it."""
    originals = trace.originals(origin for f, origin in findings if f.rule == "schema" and origin is not None)

    def explained(finding: Finding, origin: int | None) -> Finding:
        if finding.rule != "schema" or origin not in originals:
            return finding
        from gwtrace.validation.schema_errors import schema_errors

        place, event = originals[origin]
        return replace(finding, message=f"{place}: {'; '.join(schema_errors(event)) or finding.message}")

    return [explained(*pair) for pair in findings]
