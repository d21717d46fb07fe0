"""Text from a trace, made safe for where it goes."""


def printable(text: str) -> str:
    """One line for a terminal: control and direction characters are spelled out as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def sql_literal(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    return quoted if "\0" not in text else "(" + quoted.replace("\0", "' || chr(0) || '") + ")"


def as_json(value: object) -> str:
    import json  # Not at the top, since `gwtrace --help` loads this module.

    return json.dumps(value, indent=2)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
