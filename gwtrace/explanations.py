"""What `gwtrace explain` prints."""

from itertools import groupby

from gwtrace.engine.sql_files import sql_folder
from gwtrace.validation.rules import built_in_rules, unknown_id


def explain(id: str | None = None) -> str:
    """The file of a rule or a view, whose header is its documentation. Without an id, a list of the rules."""
    rules = built_in_rules()
    if id is None:
        lines = []
        for group, members in groupby(rules.values(), lambda rule: rule.group):
            lines += [group, *(f"  {rule.id:<21} {rule.file.heading('Fails when')}" for rule in members)]
        return "\n".join([*lines, "", "gwtrace explain ID prints one with its SQL."])
    files = sql_folder("views") | sql_folder("rules")
    if id not in files:
        raise unknown_id(id, list(files))
    return f"-- {id}\n--\n{files[id].text.rstrip()}"
