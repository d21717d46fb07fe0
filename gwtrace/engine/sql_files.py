"""The files in `validators/`: a header of comments, then SQL."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from gwtrace.events import data_folder


@dataclass(frozen=True)
class SqlFile:
    name: str
    text: str

    @classmethod
    def read(cls, path: Path) -> "SqlFile":
        return cls(path.stem, path.read_text(encoding="utf-8-sig"))

    @cached_property
    def _split(self) -> tuple[str, str]:
        header = re.match(r"\s*(--.*\n)*", self.text)
        assert header
        return re.sub(r"(?m)^-- ?", "", header[0]).strip(), self.text[header.end() :].strip()

    @property
    def documentation(self) -> str:
        return self._split[0]

    @property
    def sql(self) -> str:
        return self._split[1]

    def heading(self, title: str) -> str:
        """The text after `title:` in the header, up to the next heading or blank line."""
        found = re.search(rf"(?ms)^{title}: (.*?)(?=^[A-Z][a-z ]+: |^$|\Z)", self.documentation)
        return " ".join(found[1].split()) if found else ""


@cache
def sql_folder(name: str) -> dict[str, SqlFile]:
    return {
        path.stem: SqlFile.read(path) for path in sorted((data_folder("validators") / name).glob("*.sql"))
    }


def code_of(sql: str) -> str:
    return re.sub(r"--.*", "", sql)


def views_for(queries: Iterable[str]) -> list[SqlFile]:
    """The views and macros that `queries` draw on, each after those that it draws on."""
    views = sql_folder("views")
    ordered: dict[str, SqlFile] = {}
    seen: set[str] = set()

    def visit(sql: str) -> None:
        for word in re.findall(r"(?i)\b(?:from|join)\s+\"?(\w+)", code_of(sql)):
            if (name := word.lower()) in views and name not in seen:
                seen.add(name)
                visit(views[name].sql)
                ordered[name] = views[name]

    for query in queries:
        visit(query)
    return list(ordered.values())
