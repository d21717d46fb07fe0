"""The rules. Each is a SQL file with two queries: how many cases it saw, then the offending rows."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gwtrace.engine.sql_files import SqlFile, sql_folder
from gwtrace.errors import TraceError
from gwtrace.reading.files import walk
from gwtrace.storage.urls import refuse_url

OWN_GROUP = "Own rules"


@dataclass(frozen=True)
class Rule:
    file: SqlFile
    group: str
    cases: str
    findings: str
    needs: tuple[str, ...] = ()
    """Views, or steps of `findings`, from whose rows every finding comes."""

    @property
    def id(self) -> str:
        return self.file.name

    @property
    def suspects(self) -> str:
        """A query for every run that has a finding, and perhaps others. It is far cheaper to plan."""
        if not self.needs:
            return self.findings
        steps = re.finditer(rf"(?ms)^(WITH )?({'|'.join(self.needs)}) AS \($.*?^\)", self.findings)
        so_far = self.findings[: max((step.end() for step in steps), default=0)]
        return f"{so_far}\n" + " UNION ALL ".join(f"SELECT run_id FROM {name}" for name in self.needs)


@cache
def built_in_rules() -> dict[str, Rule]:
    """By id, in the order of the standard."""
    numbered = []
    for file in sql_folder("rules").values():
        number, group = file.heading("Listed").split(", under ")
        cases, findings = file.sql.removesuffix(";").split(";\n")
        needs = tuple(re.findall(r"\w+", file.heading("Cannot fail without a row in")))
        numbered.append((int(number), Rule(file, group, cases, findings, needs)))
    return {rule.id: rule for _, rule in sorted(numbered, key=lambda pair: pair[0])}


def read_rules(paths: Iterable[str | os.PathLike[str]]) -> dict[str, SqlFile]:
    """An auditor's rules, by id: these files, and the `.sql` files under these folders."""
    rules: dict[str, SqlFile] = {}
    try:
        for path in dict.fromkeys(file for each in paths for file in _rule_files(Path(each).expanduser())):
            if path.stem in rules or path.stem in built_in_rules():
                raise TraceError(f"there is already a rule called {path.stem}", f"rename {path}")
            rules[path.stem] = SqlFile.read(path)
    except UnicodeDecodeError:
        raise TraceError(f"{path} is not UTF-8", "save it as UTF-8") from None
    except OSError as error:
        raise TraceError(f"cannot read rules from {error.filename}: {error.strerror}") from None
    return rules


def _rule_files(path: Path) -> list[Path]:
    refuse_url(path)
    if not path.is_dir():
        return [path]
    if not (files := list(walk(path, (".sql",)))):
        raise TraceError(f"{path} holds no rule", "a rule's file name ends in .sql")
    return sorted(files)


def unknown_id(wanted: str, known: list[str]) -> TraceError:
    from difflib import get_close_matches

    close = get_close_matches(wanted, known, 1)
    return TraceError(
        f"there is no check called {wanted}",
        f"did you mean {close[0]}?" if close else "gwtrace explain lists them",
    )
