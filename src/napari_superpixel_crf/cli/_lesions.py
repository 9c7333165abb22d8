"""`superpixel-crf lesions`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import rich
import rich.table
import rich.text
import typer

from .._files import check_format
from ..errors import InputError
from ._options import Overwrite, Units, exit_if_failed, name_skipped, parse_units, progress_bar

if TYPE_CHECKING:
    from ..crf.localizer import Localizer
    from ..lesions.index import Case, LesionIndex

lesions = typer.Typer(
    help="Find PET-CT studies with similar lesions. For research, not diagnosis.", no_args_is_help=True
)


IndexFile = Annotated[Path, typer.Argument(metavar="INDEX", help="An index made by `lesions index`.")]
Model = Annotated[Path | None, typer.Option(help="Find the lesions with this model, not in the study's mask file.")]
Pairs = Annotated[
    Path | None, typer.Argument(help="A CSV with columns query, hit and similar, to add to the index's judgements.")
]
Csv = Annotated[Path | None, typer.Option("--output", "-o", help="Write the table here (.csv).")]


@lesions.command()
def index(
    studies: Annotated[Path, typer.Argument(help="A folder with a subfolder for each study.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The index to write (.lesions).")],
    model: Model = None,
    units: Units = None,
    position: Annotated[
        bool, typer.Option(help="Count the lesion's place in the body. Turn it off for crops round the lesion.")
    ] = True,
    overwrite: Overwrite = False,
) -> None:
    """Describe the most prominent lesion of each study."""
    from ..batch import check_outputs
    from ..io._folders import list_folder
    from ..lesion_runs import index_folder

    check_outputs([output], [studies, model], overwrite)
    localizer = _load_model(model)
    name_skipped(list_folder(studies).unexpected)
    with progress_bar() as progress:
        made, failures = index_folder(studies, localizer, progress, position, parse_units(units))
    made.save(output)
    _note_unknown_units(made.cases.values())
    typer.echo(f"Indexed {len(made.names)} of {len(made.names) + len(failures)} studies, and saved {output}.")
    exit_if_failed(failures)


@lesions.command()
def query(
    index_file: IndexFile,
    study: Annotated[str, typer.Argument(help="The name of a case in the index, or the path of any study.")],
    count: Annotated[int, typer.Option(min=1, help="The number of hits.")] = 10,
    model: Model = None,
    units: Units = None,
    output: Csv = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw the thumbnails here (.png, .svg or .pdf).")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank the indexed cases by how like one study's lesion theirs is."""
    from ..io._tables import write_table
    from ..lesion_runs import read_study

    _check_outputs(output, sheet, [index_file, model], overwrite)
    known = _load_index(index_file)
    if study not in known.cases and Path(study).exists():
        case = known.describe(*read_study(Path(study), _load_model(model), units=parse_units(units)))
        hits = known.query(case, count)
        _note_unknown_units([case])
    else:
        case = known.case(study)
        hits = known.query(study, count)
        if model:
            raise InputError(f"{study} is already described in the index; leave out --model, or give the study's path.")
    rows = [(str(rank), name, f"{distance:.4f}") for rank, (name, distance) in enumerate(hits, 1)]
    _print(("Rank", "Case", "Distance"), rows)
    typer.echo(f"The weights are {'uniform' if known.learned is None else 'learned'}.")
    if output:
        names, distances = [name for name, _ in hits], [distance for _, distance in hits]
        write_table(output, {"rank": range(1, len(hits) + 1), "case": names, "distance": distances})
    if sheet:
        from ..lesions.plots import save_sheet

        pictures = [(f"{rank}. {name}\n{distance}", known.thumbnail(name)) for rank, name, distance in rows]
        save_sheet([(f"Query\n{Path(study).name}", case.thumbnail), *pictures], sheet)


@lesions.command()
def learn(
    index_file: IndexFile,
    judgements: Pairs = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save here, and leave INDEX as it is.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn the weights from similar and dissimilar cases, and save both in the index."""
    from ..batch import check_outputs

    check_outputs([output], [judgements], overwrite)
    learned = _load_index(index_file, judgements).relearned()
    if learned.learned is None:
        raise InputError("No case has both a similar and a dissimilar case; judge more pairs.")
    learned.save(output or index_file)
    _print(("Histogram", "Mean weight"), [(name, f"{weight:.2f}") for name, weight in learned.importance.items()])
    similar = sum(learned.judgements.values())
    total = len(learned.judgements)
    typer.echo(
        f"Learned from {similar} similar and {total - similar} dissimilar pairs, and saved {output or index_file}."
    )


@lesions.command()
def evaluate(
    index_file: IndexFile,
    judgements: Pairs = None,
    folds: Annotated[int, typer.Option(min=2, help="The number of groups of queries, held out in turn.")] = 5,
    output: Csv = None,
    plot: Annotated[Path | None, typer.Option(help="Plot precision against recall here (.png, .svg or .pdf).")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score learned and uniform weights, and two bag-of-words baselines, on held-out queries."""
    from ..io._tables import write_table
    from ..lesions._evaluation import RECALLS, precision_recall
    from ..lesions.plots import save_precision_recall

    _check_outputs(output, plot, [index_file, judgements], overwrite)
    known = _load_index(index_file, judgements)
    with progress_bar() as progress:
        curves = precision_recall(known, folds, progress)
    typer.echo(curves.protocol)
    scores = [(method, f"{values.mean():.3f}") for method, values in curves.average_precision.items()]
    _print(("Method", "Mean average precision"), scores)
    typer.echo(f"Of the cases judged for a query, {100 * curves.chance:.0f} % are similar.")
    if output:
        write_table(output, {"recall": RECALLS, **curves.precision})
    if plot:
        save_precision_recall(curves, plot)


def _load_index(path: Path, judgements: Path | None = None) -> "LesionIndex":
    from ..lesion_runs import read_judgements
    from ..lesions.index import LesionIndex

    known = LesionIndex.load(path)
    return read_judgements(judgements, known) if judgements else known


def _load_model(path: Path | None) -> "Localizer | None":
    if path is None:
        return None
    from ..crf.localizer import Localizer

    return Localizer.load(path)


def _note_unknown_units(cases: "Iterable[Case]") -> None:
    if count := sum(not case.in_suv for case in cases):
        note = f"{count} PET(s) of unknown unit were divided by their mean in the body; for SUV, pass --units HU,SUV."
        typer.echo(note, err=True)


def _check_outputs(table: Path | None, figure: Path | None, inputs: Sequence[Path | None], overwrite: bool) -> None:
    from ..batch import check_outputs

    check_outputs([table, figure], inputs, overwrite)
    if figure:
        check_format(figure)


def _print(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = rich.table.Table(*(rich.table.Column(heading, overflow="fold") for heading in headings), box=None)
    for row in rows:
        table.add_row(*map(rich.text.Text, row))  # a name with brackets is no markup
    rich.print(table)
