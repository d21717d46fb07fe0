"""`gwtrace import`."""

import click

from gwtrace.text import counted, printable


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path())
@click.option("-o", "--output", required=True, type=click.Path(), help="A .parquet file, or a folder.")
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", show_default=True)
def command(files: tuple[str, ...], output: str, form: str) -> None:
    """Turn OpenTelemetry span files into a trace.

    Reads OTLP protobuf, OTLP/JSON and JSON Lines, gzipped or not, and Tempo and Jaeger exports. Understands
    gwtrace, GenAI, OpenInference and Traceloop spans. Prompts, arguments and exception text are left out.
    """
    import gc
    import json

    from gwtrace.otel.importing import import_spans

    # Parsing makes millions of short-lived objects, which the garbage collector need not look at.
    gc.set_threshold(200_000)
    done = import_spans(files, output)
    counts = {"translated": done.translated, "skipped": done.skipped, "rejected": done.rejected}
    if form == "json":
        click.echo(json.dumps({"spans": done.spans, **counts}))
    else:
        summary = ", ".join(f"{count:,} {what}" for what, count in counts.items())
        click.echo(f"{counted(done.spans, 'span')}: {summary}. Wrote {printable(output)}")
    if done.problem:
        click.echo(f"warning: the first rejected span: {done.problem}", err=True)
    if not done.found_agent:
        click.echo(
            "warning: no gwtrace, GenAI, OpenInference or Traceloop span was found, "
            "so each run has only a start and an end",
            err=True,
        )
