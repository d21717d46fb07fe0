"""One claim of a workspace report, against what the trace shows."""

from dataclasses import dataclass
from typing import Literal

ClaimStatus = Literal["confirmed", "contradicted", "unobserved"]


@dataclass(frozen=True)
class Claim:
    id: str
    """Where it stands in the report, such as `capacity.k` or `producers.planner`."""
    status: ClaimStatus
    declared: str
    observed: str
    marker: str | None
    """The marker that a contradiction lowers."""
    run_id: str | None = None
    """With `cycle`, a place that shows a contradiction."""
    cycle: int | None = None
    query: str = "observed"
