"""What the "Lesions" dock does: the index, the query, and the judgements that teach the weights."""

import io
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from napari import layers
from napari.components import ViewerModel

from .. import lesion_runs
from .._progress import Progress
from ..crf.localizer import Localizer
from ..errors import InputError
from ..image import Image
from ..io._folders import stem
from ..io.scenes import file_of
from ..lesions._distance import Judgements, judgement_key
from ..lesions._journal import Journal
from ..lesions._merging import Pair, Verdicts, list_pairs, lost_judgements, saved_index, shared_judgements
from ..lesions._places import study_path
from ..lesions._review import Review
from ..lesions.index import Case, LesionIndex
from ._jobs import command
from ._lesion_layers import SUV_UNITS, Opened, lesion_layers, likeliest, open_case
from ._localize.analysis import Options
from ._localize.live import LOCALIZE
from ._painting.open_project import OpenProject
from ._source import whole_name
from ._subject import Region, Subject
from ._workspace import Workspace, autosave_folder

if TYPE_CHECKING:
    from ..lesions._evaluation import Curves

HITS = 20
_JOURNAL = "Your earlier judgement"
_PLOT_DPI = 200
Query = str | Case | None


@dataclass(frozen=True, eq=False)
class Hit:
    name: str
    distance: float
    case: Case


@dataclass
class LesionsState:
    """What outlives the dock."""

    index: LesionIndex | None = None
    failures: dict[Path, str] = field(default_factory=dict)
    model_path: Path | None = None
    position: bool = True
    """Whether the place of a lesion counts: in the index, or without one in the first folder."""
    declares_suv: bool = False
    """Whether the user says that PET files of no known unit are in SUV."""
    rois: tuple[str, ...] = ()
    """The structures of a SEG or RTSTRUCT that are lesions."""
    review: Review = field(default_factory=Review)
    """All the judgements, including those that the index has yet to learn from."""
    query: Query = None
    query_name: str = ""
    hits: list[Hit] = field(default_factory=list)
    plot: "tuple[Curves, bytes] | None" = None
    """Precision against recall, with a PNG as wide as the dock."""
    opened: Opened = field(default_factory=dict)


class LesionsController:
    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.workspace = Workspace(viewer, "Lesions", "Index a folder of studies, or load an index.")
        self.jobs = self.workspace.jobs
        self.state = self.workspace.kept(LesionsState, LesionsState)
        self.subject = Subject(self.workspace)
        self._journal = Journal(autosave_folder() / "lesion-marks.jsonl")
        self.subject.follow_layers()
        if self.state.index is not None:
            self.jobs.say("The index is ready.")
        with self.jobs.reporting():
            self._journal.migrate()

    @property
    def case(self) -> str | None:
        """The indexed study that the hits are for, unless they are for an open image."""
        return self.state.query if isinstance(self.state.query, str) else None

    @property
    def query(self) -> Case | None:
        """The lesion that the hits are for."""
        query = self.state.query
        return self._indexed().case(query) if isinstance(query, str) else query

    @property
    def regions(self) -> list[layers.Labels]:
        """The layers that may hold an open image's lesions."""
        return lesion_layers(self.workspace)

    @property
    def region(self) -> Region | None:
        """The one of `regions` that was chosen, or else the likeliest for the image."""
        return self.subject.region or likeliest(self.regions, self.subject.image)

    @property
    def summary(self) -> str:
        if self.state.index is None:
            return "No index yet."
        skipped = f", skipped: {len(self.state.failures)}" * bool(self.state.failures)
        judged = len(self.state.review.judgements)
        weights = "uniform" if self.state.index.learned is None else "learned"
        return f"Studies: {len(self.state.index.names)}{skipped}. Judgements: {judged}. Weights: {weights}."

    def verdict(self, hit: str) -> bool | None:
        return self.state.review.judgements.get(judgement_key(self.case, hit)) if self.case else None

    @command
    def use_model(self, path: Path | None) -> None:
        self.state.model_path = path

    @command
    def use_position(self, position: bool) -> None:
        if self.state.index is not None:
            raise InputError("Position is fixed when studies are indexed; index the folder again to change it.")
        self.state.position = position

    @command
    def declare_suv(self, declared: bool) -> None:
        self.state.declares_suv = declared
        cases = self.state.index.cases.values() if self.state.index else ()
        if declared and not all(case.in_suv for case in cases):
            self.jobs.say('This counts for the studies that are read from now on; press "Index folder…" again.')

    @command
    def select_image(self, image: layers.Image) -> None:
        if image is not self.subject.image:
            self.subject.set_region(None)
        self.subject.select(image)

    @command
    def use_structures(self, names: str) -> None:
        self.state.rois = tuple(filter(None, map(str.strip, names.split(","))))

    @command
    def index_folder(self, folder: Path, position: bool | None = None) -> None:
        model, units = self._finder()
        rois = self.state.rois
        counts = self.state.position if position is None else position
        self._replace_index(
            "Indexing", lambda progress: lesion_runs.index_folder(folder, model(), progress, counts, units, rois)
        )

    @command
    def load_index(self, path: Path) -> None:
        self._replace_index("Loading the index", lambda _: (LesionIndex.load(path), {}))

    @command
    def save_index(self, path: Path) -> None:
        current = self._current()
        given_up = set(self.state.review.given_up)

        def write(_: Progress) -> None:
            index = current()
            replaced = saved_index(path)
            if replaced and (lost := lost_judgements(replaced, index, given_up)):
                problem = f"Not saved: {path.name} would lose its judgements on {list_pairs(lost)}"
                raise InputError(f"{problem}; merge them on the Judgements tab, or save under another name.")
            index.save(path)

        self.jobs.write(path, write)

    @command
    def add_study(self, study: Path) -> None:
        index = self._indexed()
        model, units = self._finder()
        rois = self.state.rois
        name = stem(study)
        if self.jobs.is_pending("add"):
            raise InputError("Another study is being added; wait for it, and add this one again.")

        def describe(progress: Progress) -> Case:
            return index.describe(*lesion_runs.read_study(study, model(), progress, units, rois))

        def receive(case: Case) -> None:
            self.state.index = grown = self._indexed().with_case(name, case, study_path(study))
            earlier = {pair: one for pair, one in self._journal.verdicts(grown).items() if name in pair}
            back = self.state.review.merge(earlier, _JOURNAL)
            self._rank_again(f"Added {name}, with {len(back)} earlier judgement(s).")

        self.jobs.run("add", describe, receive, f"Adding {name}")

    @command
    def remove_study(self, name: str) -> None:
        index, review = self._indexed(), self.state.review
        smaller = index.without_case(name)
        own = review.on(name)
        self._journal.add(index, {pair: one for pair, one in own.items() if pair not in review.disputes})
        review.decide(dict.fromkeys(own))
        self.jobs.drop("judgements")
        self.state.index = replace(smaller, judgements={}, learned=None)
        self.state.hits = [hit for hit in self.state.hits if hit.name != name]
        if self.case == name:
            self.state.query, self.state.hits = None, []
        self._rank_again(f"Removed {name} and {len(own)} judgement(s) from the index. No file has changed.")

    @command
    def locate_studies(self, folder: Path, then_open: str | None = None) -> None:
        index = self._indexed()

        def receive(located: LesionIndex) -> None:
            paths = {name: path for name, path in located.paths.items() if name in self._indexed().cases}
            self.state.index = replace(self._indexed(), paths={**self._indexed().paths, **paths})
            self.state.review.merge(self._journal.verdicts(self.state.index), _JOURNAL)
            self._rank_again(f"Found {sum(map(self.is_located, paths))} of {len(index.names)} studies.")
            if then_open:
                self.open_hit(then_open)

        self.jobs.run("locate", lambda _: lesion_runs.locate_studies(index, folder), receive, "Looking for the studies")

    def is_located(self, name: str) -> bool:
        path = self._indexed().paths.get(name)
        return path is not None and os.access(file_of(path), os.F_OK)

    @command
    def query_case(self, name: str) -> None:
        self._search(lambda _: name, name, f"Studies like {name}.")

    @command
    def query_image(self) -> None:
        name = whole_name(self.subject.chosen().name)
        self.subject.set_region(self.region)
        if self.subject.region is None:
            raise InputError("There is no lesion to search with; choose the image's Labels layer.")
        load = self._loader(self.subject.chosen())
        load_regions = self.subject.region_loader()
        _, units = self._finder()

        def describe(index: LesionIndex) -> Case:
            objects = load_regions()
            assert objects is not None
            image = load()
            return index.describe(image.with_units(units if image.units == ("HU", "") else None), objects)

        self._search(describe, name, f"Studies like the lesion in {name}. Only a Case's hits can be judged.")

    @command
    def judge(self, hit: str, similar: bool | None) -> None:
        if self.case is None:
            raise InputError("Judgements join two indexed studies; search with a case of the index.")
        self._decide({judgement_key(self.case, hit): similar})

    @command
    def load_judgements(self, path: Path) -> None:
        """Merge those of a table or of another index."""
        index = self._indexed()

        def receive(answer: tuple[Judgements, int]) -> None:
            judgements, elsewhere = answer
            new = self.state.review.merge(judgements, path.name)
            left_out = f" Left out {elsewhere} on other studies." * bool(elsewhere)
            self._rank_again(f"Added {len(new)} judgement(s) from {path.name}.{left_out}")
            self._journal.add(self._indexed(), new)

        self.jobs.run("judgements", lambda _: lesion_runs.judgements_in(path, index), receive, "Reading the judgements")

    @command
    def settle_disputes(self, pairs: list[Pair], keep: bool) -> None:
        """Keep the judgements in force on these pairs, or take those that disagree."""
        review = self.state.review
        self._decide({pair: review.judgements[pair] if keep else review.disputes[pair].similar for pair in pairs})

    @command
    def open_hit(self, name: str) -> None:
        index = self._indexed()
        open_case(self.workspace, self.state.opened, name, index.case(name), index.path(name))

    @command
    def evaluate(self) -> None:
        current = self._current()

        def work(progress: Progress) -> "tuple[Curves, bytes]":
            from ..lesions._evaluation import precision_recall
            from ..lesions.plots import draw_precision_recall

            curves = precision_recall(current(), progress=progress)
            draw_precision_recall(curves, narrow=True).savefig(png := io.BytesIO(), format="png", dpi=_PLOT_DPI)
            return curves, png.getvalue()

        def receive(plot: "tuple[Curves, bytes]") -> None:
            self.state.plot = plot
            self.jobs.say("Precision against recall, by the judgements.")

        self.jobs.run("plot", work, receive, "Plotting")

    @command
    def save_plot(self, path: Path) -> None:
        if (plot := self.state.plot) is None:
            raise InputError("There is no plot yet; press Plot.")
        if path.suffix.lower() != ".png":
            raise InputError("The plot is a PNG; give it a name that ends in .png.")
        from ..lesions.plots import save_precision_recall

        self.jobs.write(path, lambda _: save_precision_recall(plot[0], path))

    def _finder(self) -> tuple[Callable[[], Localizer | None], tuple[str, str] | None]:
        """How new studies are read: a call for any thread that loads the model, and the units."""
        path = self.state.model_path
        return lambda: Localizer.load(path) if path else None, SUV_UNITS if self.state.declares_suv else None

    def _indexed(self) -> LesionIndex:
        if self.state.index is None:
            raise InputError("There is no index; index a folder of studies, or load one.")
        return self.state.index

    def _current(self) -> Callable[[], LesionIndex]:
        """For any thread to call: the index, once it has learned from every judgement so far."""
        index = self._indexed()
        judgements = dict(self.state.review.judgements)
        return lambda: _taught(index, judgements)

    def _replace_index(self, step: str, make: Callable[[Progress], tuple[LesionIndex, dict[Path, str]]]) -> None:
        def receive(answer: tuple[LesionIndex, dict[Path, str]]) -> None:
            state = self.state
            index, state.failures = answer
            review = Review(dict(index.judgements))
            review.merge(self._journal.verdicts(index), _JOURNAL)
            if state.index is not None:
                earlier = replace(state.index, judgements=state.review.judgements)
                review.merge(shared_judgements(earlier, index), "The previous index")
            state.index, state.review, state.position = index, review, index.position
            state.query, state.hits = None, []
            self.jobs.drop("judgements", "locate", "add")
            added = len(review.judgements) - len(index.judgements)
            remarks = [f" Added {added} earlier judgement(s) on these studies."] * bool(added)
            remarks += [f" Skipped {path.name}: {why}" for path, why in state.failures.items()][:1]
            self._rank_again(f"The index is ready.{''.join(remarks)}")

        self.jobs.run("index", make, receive, step)

    def _decide(self, verdicts: Verdicts) -> None:
        self.state.review.decide(verdicts)
        self._rank_again("Your judgements are kept.")
        self._journal.add(self._indexed(), verdicts)

    def _rank_again(self, message: str) -> None:
        """After any change to the studies or the judgements."""
        self.state.plot = None
        self.jobs.drop("plot")
        query = self.state.query
        if count := len(self.state.review.disputes):
            message += f" Judgements disagree on {count} pair(s); choose on the Judgements tab."
        self._search(lambda _: query, self.state.query_name, message)

    def _search(self, make_query: Callable[[LesionIndex], Query], name: str, message: str) -> None:
        current = self._current()

        def work(_: Progress) -> tuple[LesionIndex, Query, list[Hit]]:
            index = current()
            query = make_query(index)
            ranked = [] if query is None else index.query(query, HITS)
            return index, query, [Hit(name, distance, index.case(name)) for name, distance in ranked]

        def receive(answer: tuple[LesionIndex, Query, list[Hit]]) -> None:
            self.state.index, self.state.query, self.state.hits = answer
            self.state.query_name = name
            if not self.jobs.failed:
                self.jobs.say(message + _on_scales([*answer[0].cases.values(), *filter(None, [self.query])]))

        self.jobs.run("search", work, receive, "Ranking")

    def _loader(self, layer: layers.Image) -> Callable[[], Image]:
        """With the channels and units that the Localize dock gives this layer, if it reads it."""
        for entry in OpenProject.of(self.workspace, LOCALIZE, Options()).entries:
            if entry.image is not None and layer in entry.channel_layers:
                return entry.frame(entry.time).image
        return self.subject.loader(layer)


def _on_scales(cases: Iterable[Case]) -> str:
    """A warning if some uptake is in SUV, and some relative to the body's mean."""
    is_mixed = len({case.in_suv for case in cases}) > 1
    cure = 'If all are, tick "PET in SUV" and index the folder again.'
    return f" Only some of the studies are known to be in SUV, so they compare badly. {cure}" * is_mixed


def _taught(index: LesionIndex, judgements: Judgements) -> LesionIndex:
    """The index with these judgements, and the weights that they give."""
    if judgements == index.judgements:
        return index
    return replace(index, judgements={}).with_judgements(judgements).relearned()
