"""The rules. Each is a SQL file with two queries: how many cases it saw, then the offending rows."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

from gwtrace.engine.sql_files import SqlFile, sql_folder
from gwtrace.errors import TraceError


@dataclass(frozen=True)
class Rule:
    file: SqlFile
    group: str
    cases: str
    findings: str

    @property
    def id(self) -> str:
        return self.file.name


@cache
def built_in_rules() -> dict[str, Rule]:
    """By id, in the order of the standard."""
    numbered = []
    for file in sql_folder("rules").values():
        number, group = file.heading("Listed").split(", under ")
        cases, findings = file.sql.removesuffix(";").split(";\n")
        numbered.append((int(number), Rule(file, group, cases, findings)))
    return {rule.id: rule for _, rule in sorted(numbered, key=lambda pair: pair[0])}


def unknown_id(wanted: str, known: list[str]) -> TraceError:
    close = get_close_matches(wanted, known, 1)
    return TraceError(
        f"there is no check called {wanted}",
        f"did you mean {close[0]}?" if close else "gwtrace explain lists them",
    )
