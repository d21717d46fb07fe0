"""Which runs a workspace report is about, and what they show."""

from gwtrace.assessment.facts import Facts, SystemId, TraceFacts
from gwtrace.assessment.gathering import Job, gather
from gwtrace.claims.checking import check_claims
from gwtrace.claims.files import Report
from gwtrace.claims.result import Claim
from gwtrace.engine.choice import AnyTrace
from gwtrace.engine.runner import Progress
from gwtrace.errors import TraceError


def job_for(report: Report, markers: bool, workspace: str | None = None) -> Job:
    outside = report.get("boundary.outside")
    return Job(
        markers=markers,
        claims=True,
        workspace=workspace,
        report_system=report.system[0],
        report_workspace=report.get("workspace.name"),
        report_outside=None if outside is None else tuple(outside),
    )


def described(report: Report, facts: TraceFacts) -> list[SystemId]:
    """A report without a version is about every version. A run without one cannot escape a report."""
    name, version = report.system
    found = [
        each for each in facts.systems if each[0] == name and (version is None or each[1] in (version, None))
    ]
    if not found:
        raise TraceError(
            f"the report is about {titles([report.system])}, of which the trace has no run",
            f"the trace has {titles(list(facts.systems))}",
        )
    return found


def titles(systems: list[SystemId]) -> str:
    return ", ".join(sorted(" ".join(filter(None, system)) for system in systems)[:10]) or "no runs"


def claims_in(trace: AnyTrace, report: Report, progress: Progress | None = None) -> list[Claim]:
    """Each claim, against all the runs that the report is about."""
    facts = gather(trace, job_for(report, markers=False), progress)
    total = Facts()
    for system in described(report, facts):
        total.add(facts.systems[system])
    return check_claims(report, total.observed)
