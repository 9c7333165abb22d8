"""`superpixel-crf lesions`."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import rich
import rich.table
import rich.text
import typer

from .._files import check_format
from ..errors import InputError
from ._options import Overwrite, Rois, Units, exit_if_failed, name_skipped, parse_units, progress_bar

if TYPE_CHECKING:
    from ..crf.localizer import Localizer
    from ..lesions.index import Case, LesionIndex

lesions = typer.Typer(
    help="Find PET-CT studies with similar lesions. For research, not diagnosis.", no_args_is_help=True
)


class Side(StrEnum):
    INDEX = "index"
    ADDED = "added"


IndexFile = Annotated[Path, typer.Argument(metavar="INDEX", help="An index made by `lesions index`.")]
Model = Annotated[Path | None, typer.Option(help="Find the lesions with this model, not in the study's mask file.")]
Pairs = Annotated[
    Path | None,
    typer.Argument(help="Judgements to add: a CSV with columns query, hit and similar, or another .lesions file."),
]
Keep = Annotated[Side | None, typer.Option(help="Whose judgement to keep where INDEX and the added ones disagree.")]
Csv = Annotated[Path | None, typer.Option("--output", "-o", help="Write the table here (.csv).")]


@lesions.command()
def index(
    studies: Annotated[Path, typer.Argument(help="A folder with a subfolder for each study.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The index to write (.lesions).")],
    model: Model = None,
    units: Units = None,
    rois: Rois = None,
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
        made, failures = index_folder(studies, localizer, progress, position, parse_units(units), rois or ())
    _save(_with_judgements_of(output, made), output)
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
    rois: Rois = None,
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
        case = known.describe(*read_study(Path(study), _load_model(model), units=parse_units(units), rois=rois or ()))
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

        shown = [(f"Query\n{Path(study).name}", case)]
        shown += [(f"{rank}. {name}\n{distance}", known.case(name)) for rank, name, distance in rows]
        save_sheet(
            [("\n".join([title, *one.figures(["suv_max", "volume_ml"])]), one.thumbnail) for title, one in shown], sheet
        )


@lesions.command()
def learn(
    index_file: IndexFile,
    judgements: Pairs = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save here, and leave INDEX as it is.")] = None,
    keep: Keep = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn the weights from similar and dissimilar cases, and save both in the index."""
    from ..batch import check_outputs

    check_outputs([output], [judgements], overwrite)
    learned = _load_index(index_file, judgements, keep).relearned()
    if learned.learned is None:
        raise InputError("No case has both a similar and a dissimilar case; judge more pairs.")
    _save(learned, output or index_file)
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
    keep: Keep = None,
    output: Csv = None,
    plot: Annotated[Path | None, typer.Option(help="Plot precision against recall here (.png, .svg or .pdf).")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score learned and uniform weights, and two bag-of-words baselines, on held-out queries."""
    from ..io._tables import write_table
    from ..lesions._evaluation import RECALLS, precision_recall
    from ..lesions.plots import save_precision_recall

    _check_outputs(output, plot, [index_file, judgements], overwrite)
    known = _load_index(index_file, judgements, keep)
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


def _load_index(path: Path, judgements: Path | None = None, keep: Side | None = None) -> "LesionIndex":
    from ..lesion_runs import judgements_in
    from ..lesions._merging import disagreements, list_pairs
    from ..lesions.index import LesionIndex

    known = LesionIndex.load(path)
    if judgements is None:
        return known
    added, elsewhere = judgements_in(judgements, known)
    if elsewhere:
        typer.echo(f"Left out {elsewhere} judgement(s) of {judgements} on studies that {path} lacks.", err=True)
    if disputed := disagreements(known.judgements, added):
        problem = f"{path} and {judgements} disagree on {list_pairs(disputed)}"
        if keep is None:
            raise InputError(f"{problem}; choose with --keep index or --keep added.")
        typer.echo(f"{problem}. Those of {path if keep is Side.INDEX else judgements} count.", err=True)
    return known.with_judgements({**added, **known.judgements} if keep is Side.INDEX else added)


def _with_judgements_of(path: Path, made: "LesionIndex") -> "LesionIndex":
    """Indexing again keeps the judgements of the file that it replaces."""
    from ..lesions._merging import saved_index, shared_judgements

    if (replaced := saved_index(path)) and (kept := shared_judgements(replaced, made, trust_names=True)):
        typer.echo(f"Kept {len(kept)} judgement(s) of {path}.")
        return made.with_judgements(kept).relearned()
    return made


def _save(made: "LesionIndex", path: Path) -> None:
    from ..lesions._merging import list_pairs, lost_judgements, saved_index

    replaced = saved_index(path)
    made.save(path)
    if replaced and (lost := lost_judgements(replaced, made)):
        typer.echo(f"{path} no longer holds its earlier judgements on {list_pairs(lost)}.", err=True)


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
