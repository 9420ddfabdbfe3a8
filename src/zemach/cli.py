"""The `zemach` command. Each verb imports what it needs, so that `--help` is instant."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zemach.core.errors import InputError
from zemach.core.version import __version__

if TYPE_CHECKING:
    from zemach.config.document import Document

BAD_INPUT, UNTRUSTWORTHY, INTERRUPTED = 2, 3, 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

File = Annotated[Path, typer.Argument(metavar="FILE", help="The analysis file.")]
# This is text, as a Path would change the slashes of an address.
DataFile = Annotated[
    str, typer.Argument(metavar="DATAFILE", help="A ROOT, Parquet or CSV file, or its address.")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The output folder. Default: results/ beside the file."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="PATH=VALUE", help="Replace a value; null removes it. Repeatable."
    ),
]


Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin",
        metavar="FILE.py",
        help="Run this file, for its lineshapes and shapes. Repeatable.",
    ),
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"zemach {__version__}")
        raise typer.Exit


@app.callback()
def _zemach(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Amplitude fits and yield fits of B and D decays, from one analysis file.

    Exit status: 0 done; 2 bad input; 3 ran, but a fit is not trustworthy.
    """


@contextmanager
def _uncollected() -> Iterator[None]:
    """Turn off the garbage collector during imports, which make many objects and little garbage.

    Searching those objects as they come, and again at the exit, would take a fifth of a short run.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def _document(
    file: Path, settings: list[str] | None, plugins: list[Path] | None = None
) -> "Document":
    """Read the analysis file, load the plugins and apply each `--set`."""
    from dataclasses import replace

    from zemach.config.loading import read_document
    from zemach.config.plugins import loaded

    document = replace(read_document(file), plugins=loaded(plugins or []))
    for setting in settings or []:
        document = document.with_setting(setting)
    return document


@app.command()
def run(
    file: File,
    out: Out = None,
    settings: Settings = None,
    plugins: Plugins = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STEP", help="Run this step or section, and what it needs. Repeatable."
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Cores to use. Default: all, up to 16.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="cpu|cuda", help="Where amplitude fits sum over their events.")
    ] = "cpu",
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Skip the report, its figures and its tables.")
    ] = False,
) -> None:
    """Run the steps that are not already in the output folder."""
    with _uncollected():
        from zemach.api import commands
        from zemach.io.locations import shown
        from zemach.report import terminal
        from zemach.workflow.output.results import Results

    document = _document(file, settings, plugins)
    folder = commands.folder_for(document, out)
    try:
        content, _ = commands.execute(
            document, folder, only or [], not no_report, workers, scheduler, terminal.Bars(), device
        )
    except KeyboardInterrupt:
        print("\nInterrupted. What is done is kept, and the same command resumes.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    results = Results(content)
    terminal.show_results(results.to_dict())
    print(f"\nResults: {shown(folder / 'results.json')}")
    if not no_report:
        print(f"Report:  {shown(folder / 'report.html')}")
    if not results.ok:
        raise typer.Exit(UNTRUSTWORTHY)


@app.command()
def toy(
    file: File,
    study: Annotated[str, typer.Argument(metavar="STUDY", help="An entry of 'toys'.")],
    index: Annotated[int, typer.Argument(metavar="INDEX", min=0, help="As in the column 'toy'.")],
    out: Out = None,
    settings: Settings = None,
    plugins: Plugins = None,
) -> None:
    """Run one toy again by itself, and save its events."""
    from zemach.api import commands
    from zemach.io.locations import shown
    from zemach.report import terminal

    document = _document(file, settings, plugins)
    folder = commands.folder_for(document, out)
    row, truths, path = commands.toy(document, folder, study, index, terminal.Bars(steps=False))
    terminal.show_toy(row, truths)
    print(f"\nEvents: {shown(path)}")
    if not row["ok"]:
        raise typer.Exit(UNTRUSTWORTHY)


@app.command()
def check(file: File, settings: Settings = None, plugins: Plugins = None) -> None:
    """Check all that can be known without fitting."""
    from zemach.api import commands
    from zemach.report import terminal

    content, waiting = commands.check(
        _document(file, settings, plugins), terminal.Bars(steps=False)
    )
    terminal.show_waves(content["waves"])
    terminal.show_results(content | {"values": {}, "measurements": {"names": []}})
    if waiting:
        print(f"\nNot checked on events, for want of a fit's results: {', '.join(waiting)}")
    print(f"\n{file} is valid{', but see the warnings' if content['warnings'] else ''}.")


@app.command()
def inspect(file: DataFile) -> None:
    """List a data file's trees and columns, with their types and ranges."""
    from zemach.io import files, summary
    from zemach.io.locations import shown
    from zemach.report import terminal

    for path in files.find([file], [Path.cwd()]):
        for tree in files.trees_of(path):
            events, columns = summary.summarise(files.open_files(path, tree))
            terminal.show_columns(shown(path) + (f":{tree}" if tree else ""), events, columns)


@app.command()
def init(
    file: DataFile,
    tree: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tree, if the file has several.")
    ] = None,
    column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The column to fit. Default: one named like a mass."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(
        "analysis.yaml"
    ),
) -> None:
    """Write a first analysis file for a data file."""
    from zemach.api import first_file

    first_file.write(file, tree, column, out)
    print(f"Wrote {out}, and {first_file.SCHEMA} for your editor. Read it, and then:")
    print(f"  zemach run {out}")


@app.command()
def example(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    no_run: Annotated[bool, typer.Option("--no-run", help="Only write the file.")] = False,
) -> None:
    """List the examples, or write NAME/analysis.yaml here and run it."""
    from zemach import examples

    if name is None:
        for each, title in examples.titles().items():
            print(f"{each:<18}{title}")
        return
    file = examples.write(name, Path())
    print(f"Analysis file: {file}")
    if not no_run:
        sections = _document(file, None).data.keys()
        slow = sections & {"toys", "systematics"} and "limits" not in sections
        run(
            file,
            only=sorted(sections & {"fits", "measurements", "comparisons", "alternatives"})
            if slow
            else None,
        )
        if slow:
            print(f"\nThat leaves out the toys and the systematics. For those: zemach run {file}")


@app.command()
def library(name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None) -> None:
    """List the published models that a file can include, or show one beside its paper."""
    from zemach.api import commands
    from zemach.config import includes
    from zemach.config.loading import read_document
    from zemach.report import terminal
    from zemach.report.tables import studies

    for each, path in includes.library().items() if name is None else ():
        print(f"{each:<26}{read_document(path).data['title']}")
    if name is not None:
        content, _ = commands.check(
            read_document(includes.from_library(name)), terminal.Bars(False)
        )
        print(
            includes.from_library(name)
            .read_text(encoding="utf-8")
            .partition("\nreport:")[0]
            .rstrip()
        )
        for table in studies.published(content):
            terminal.show(table)


@app.command("import")
def import_model(
    file: Annotated[Path, typer.Argument(metavar="FILE.json", help="The published model.")],
    distribution: Annotated[
        str | None, typer.Option(metavar="NAME", help="The distribution, if the file has several.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path(
        "model.yaml"
    ),
) -> None:
    """Turn a model in the amplitude-serialization format into a file to include."""
    from zemach.api import exchange

    differences = exchange.import_file(file, distribution, out)
    print(f"Wrote {out}, with the model 'amplitude'.")
    if wrong := [each for each in differences if not each <= exchange.AGREED]:
        print(
            f"It differs at {len(wrong)} of the file's {len(differences)} checkpoints, by up to "
            f"{max(wrong):.2g}. Some files count a photon of helicity 0, and zemach does not."
        )
        raise typer.Exit(UNTRUSTWORTHY)
    checked = f"It agrees with {len(differences)} checkpoints to {max(differences, default=0):.1g}."
    print(checked if differences else "The file has no checkpoints to compare with.")


@app.command()
def export(
    file: File,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model, or FIT.MODEL.")],
    to: Annotated[Path, typer.Argument(metavar="FILE.json", help="The file to write.")],
    out: Out = None,
    settings: Settings = None,
    plugins: Plugins = None,
) -> None:
    """Write a three-body model in the amplitude-serialization format."""
    from zemach.api import commands, exchange
    from zemach.report import terminal

    document = _document(file, settings, plugins)
    folder = commands.folder_for(document, out)
    exchange.export_file(document, model, folder, to, terminal.Bars(steps=False))
    print(f"Wrote {to}.")


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="An output folder.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
) -> None:
    """Show what moved between two runs, and what changed between their files."""
    from zemach.api.compare import compared
    from zemach.report import terminal

    for table in compared(first, second):
        terminal.show(table)


@app.command()
def schema() -> None:
    """Print the JSON Schema of the analysis file, for editors."""
    from zemach.config.schema import json_schema

    print(json.dumps(json_schema(), indent=1))


def main() -> None:
    """Run the `zemach` command. Bad input or a lack of memory gives a message and exit status 2."""
    # A run uses neither BLAS's threads nor pydantic's plugins, and both take time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    for stream in (sys.stdout, sys.stderr):
        # A batch job's locale may have no ± or Greek, and that must not cost it its results.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="zemach")
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    except MemoryError:
        print(
            "Out of memory. Use fewer --workers, events or bins. What is done is kept.",
            file=sys.stderr,
        )
        sys.exit(BAD_INPUT)
