"""`gwtrace.validate`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from duckdb import DuckDBPyConnection

from gwtrace.claims.files import Report, read_report
from gwtrace.engine.choice import AnyTrace, Engine, Source, read_with
from gwtrace.engine.choice import flatten_paths as flatten_paths
from gwtrace.engine.runner import Progress, each_batch
from gwtrace.engine.sql_files import SqlFile
from gwtrace.errors import TraceError
from gwtrace.reading.files import PathLike
from gwtrace.reading.trace import Trace
from gwtrace.validation.result import Finding, RuleResult, Status, Validation
from gwtrace.validation.rules import Rule, built_in_rules, read_rules, unknown_id
from gwtrace.validation.tally import DETAILS, SYSTEMS, Tally, tally_all

REPORT = "report"
"""Stands among the rules for the claims of a workspace report."""
_TOTALS = "SELECT (SELECT count(*) FROM events), (SELECT count(*) FROM run_states)"


def validate(
    *paths: Source,
    live: bool = False,
    require: Iterable[str] = (),
    rules: PathLike | Iterable[PathLike] = (),
    report: PathLike | Mapping[str, Any] | None = None,
    max_findings: int = 10,
    engine: Engine | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Check a trace against every rule. Each path is a file, a folder or a glob; or give a Spark DataFrame.

    `live` lets runs be unfinished. A rule in `require` must have evidence. `rules` names folders of your own
    SQL rules, and `report` a workspace report to hold the trace to. At most `max_findings` are kept for each
    rule. Raises `TraceError` if the trace or the report cannot be read, or one of your rules cannot be run.
    """
    built_in, own = built_in_rules(), read_rules(flatten_paths([rules]))
    required = [require] if isinstance(require, str) else list(require)
    published = None if report is None else read_report(report)
    known = [*built_in, *own, *([] if published is None else [REPORT])]
    for wanted in required:
        if wanted not in known:
            raise unknown_id(wanted, known)

    def job(trace: AnyTrace) -> Validation:
        result = check(
            trace, list(built_in.values()), live, required, max_findings, progress, own=list(own.values())
        )
        if published is None:
            return result
        return with_claims(result, trace, published, REPORT in required, max_findings)

    return read_with(engine, paths, job, live=live)


def check(
    trace: AnyTrace,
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
        if not isinstance(trace, Trace):
            raise TraceError(
                "your own rules see the whole trace, so Spark cannot run them", "run them locally"
            )
        from gwtrace.validation.own_rules import tally_own

        own_totals = tally_own(trace, own, live, max_findings)

    def job(db: DuckDBPyConnection) -> tuple[int, int, list[Tally]]:
        [(events, runs)] = db.execute(_TOTALS).fetchall()
        return events, runs, tally_all(db, rules, max_findings)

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


def with_claims(
    result: Validation, trace: AnyTrace, report: Report, required: bool = False, max_findings: int = 10
) -> Validation:
    """`result`, with a finding for each claim of the report that the trace contradicts."""
    from gwtrace.claims.matching import claims_in

    claims = claims_in(trace, report)
    findings = [
        Finding(
            REPORT,
            claim.run_id,
            report.get("workspace.name"),
            claim.cycle,
            None,
            f"{claim.id} is {claim.declared} in the report; the trace shows: {claim.observed}",
            report.system[0],
        )
        for claim in claims
        if claim.status == "contradicted"
    ]
    total = Tally(sum(claim.status != "unobserved" for claim in claims), len(findings))
    rule = RuleResult(REPORT, _status(total), total.checked, total.violations, "Workspace report", required)
    return replace(
        result, rules=[*result.rules, rule], findings=result.findings + findings[:max_findings], claims=claims
    )


def _status(total: Tally) -> Status:
    return "fail" if total.violations else "pass" if total.checked else "no-evidence"


def _explained(trace: AnyTrace, findings: list[tuple[Finding, int | None]]) -> list[Finding]:
    """Say where each malformed event lies, and what is wrong with it."""
    originals = trace.originals(
        (origin for f, origin in findings if f.rule == "schema" and origin is not None), _problems
    )

    def explained(finding: Finding, origin: int | None) -> Finding:
        if finding.rule != "schema" or origin not in originals:
            return finding
        place, problems = originals[origin]
        return replace(finding, message=f"{place}: {problems or finding.message}")

    return [explained(*pair) for pair in findings]


def _problems(event: Any) -> str:
    from gwtrace.validation.schema_errors import schema_errors

    return "; ".join(schema_errors(event))
