"""`validate` and `assess` on Spark and from object storage, against the same trace on a local disk.

python -m benchmarks.scale [--events N] [--spark] [--s3 URL]

Spark takes its master from its own configuration. The trace is left under a new prefix of URL.
"""

import shutil
import tempfile
from pathlib import Path

import click

from benchmarks.measure import python
from gwtrace.storage.target import Target, unique_name


def _upload(folder: str, url: str) -> None:
    """As if an outage had left the trace in the journal's folder."""
    waiting = Target.for_writing(url).path
    waiting.mkdir(parents=True, exist_ok=True)
    for file in Path(folder).iterdir():
        shutil.copy(file, waiting / f"part-{file.name}")
    click.echo(f"{'upload':18}{python('-m', 'gwtrace', 'upload', url)}")


@click.command(help=__doc__)
@click.option("--events", default=5_000_000)
@click.option("--spark", is_flag=True)
@click.option("--s3", "bucket", metavar="URL")
def main(events: int, spark: bool, bucket: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        python("-m", "benchmarks.shapes", "usual", folder, events)
        places = {"spark": [folder, "--engine", "spark"]} if spark else {}
        if bucket:
            _upload(folder, url := f"{bucket.rstrip('/')}/{unique_name()}")
            places["s3"] = [url]
        for command in ("validate", "assess"):
            local = python("-m", "gwtrace", command, folder, "--format", "json")
            click.echo(f"{command:9}{'local':9}{local.wall:7.2f} s wall")
            for name, place in places.items():
                cost = python("-m", "gwtrace", command, *place, "--format", "json")
                click.echo(f"{'':9}{name:9}{cost.wall:7.2f} s wall {cost.wall / local.wall:5.1f}× local")


if __name__ == "__main__":
    main()
