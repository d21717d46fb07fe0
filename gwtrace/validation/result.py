"""What `validate` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from gwtrace.claims.result import Claim

Status = Literal["pass", "fail", "no-evidence"]


@dataclass(frozen=True)
class RuleResult:
    id: str
    status: Status
    checked: int
    violations: int
    """The true total, however few findings are kept."""
    group: str
    required: bool


@dataclass(frozen=True)
class Finding:
    rule: str
    run_id: str | None
    workspace: str | None
    cycle: int | None
    seq: int | None
    message: str
    system: str | None = None
    source: str | None = None
    detail: str | None = None
    """The items concerned, with who proposed them and at what score."""


@dataclass(frozen=True)
class Validation:
    events: int
    runs: int
    rules: list[RuleResult]
    findings: list[Finding]
    claims: list[Claim] = field(default_factory=list)
    """Those of the workspace report, if one was given."""

    @property
    def ok(self) -> bool:
        """No rule failed, and none that was required lacks evidence."""
        return not any(
            rule.status == "fail" or (rule.required and rule.status != "pass") for rule in self.rules
        )

    def rule(self, id: str) -> RuleResult:
        return {rule.id: rule for rule in self.rules}[id]

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}
