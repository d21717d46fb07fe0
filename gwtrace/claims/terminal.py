"""Claims as text for a person."""

from collections.abc import Iterator

from click import style

from gwtrace.claims.result import Claim
from gwtrace.text import printable

_COLOURS = {"confirmed": "green", "contradicted": "red", "unobserved": "yellow"}


def claim_lines(claims: list[Claim]) -> Iterator[str]:
    width = min(max(len(printable(claim.id)) for claim in claims), 40)
    for claim in claims:
        status = style(f"{claim.status:<12}", fg=_COLOURS[claim.status])
        said = "" if claim.declared.endswith("listed") else f"{claim.declared}: "
        place = "" if claim.run_id is None else f" (run {claim.run_id}{_cycle(claim)})"
        yield f"  {printable(claim.id):<{width}}  {status} {printable(said + claim.observed + place)}"


def _cycle(claim: Claim) -> str:
    return "" if claim.cycle is None else f", cycle {claim.cycle}"
