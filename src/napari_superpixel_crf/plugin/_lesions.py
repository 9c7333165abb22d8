"""What the "Lesions" dock does: the index, the query, and the judgements that teach the weights."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from napari import layers
from napari.components import ViewerModel

from .. import lesion_runs
from .._files import atomic_path
from .._progress import Progress
from ..crf.localizer import Localizer
from ..errors import InputError
from ..image import Array, Image
from ..io.images import read_image
from ..lesions._distance import judgement_key
from ..lesions.index import Case, LesionIndex
from ._jobs import command
from ._layer_data import as_layer_data
from ._localize.open_project import OpenProject
from ._source import channels_loader
from ._subject import Region, Subject
from ._view import add_images, look_at
from ._workspace import Workspace, autosave_folder

HITS = 20
Judgements = dict[tuple[str, str], bool | None]
"""Whether the two cases of each `judgement_key` are similar. None withdraws a judgement."""
Query = str | Case | None


@dataclass(frozen=True, eq=False)
class Hit:
    name: str
    distance: float
    thumbnail: Array


@dataclass
class LesionsState:
    """What outlives the dock."""

    index: LesionIndex | None = None
    failures: dict[Path, str] = field(default_factory=dict)
    model_path: Path | None = None
    position: bool = True
    """Whether the place of a lesion counts in the next folder that is indexed."""
    judgements: Judgements = field(default_factory=dict)
    """All of them, including those that the index has yet to learn from."""
    query: Query = None
    hits: list[Hit] = field(default_factory=list)
    plot: bytes | None = None
    """Precision against recall, as a PNG."""
    opened: dict[Path, list[layers.Image]] = field(default_factory=dict)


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

    @property
    def case(self) -> str | None:
        """The indexed study that the hits are for, unless they are for an open image."""
        return self.state.query if isinstance(self.state.query, str) else None

    @property
    def regions(self) -> list[Region]:
        """The Labels layers, but for strokes, whose background would pass for a lesion."""
        found = self.subject.regions
        return [layer for layer in found if isinstance(layer, layers.Labels) and not layer.name.endswith(" strokes")]

    @property
    def summary(self) -> str:
        if self.state.index is None:
            return "No index yet."
        skipped = f", skipped: {len(self.state.failures)}" * bool(self.state.failures)
        judged = sum(similar is not None for similar in self.state.judgements.values())
        weights = "uniform" if self.state.index.learned is None else "learned"
        return f"Studies: {len(self.state.index.names)}{skipped}. Judgements: {judged}. Weights: {weights}."

    def verdict(self, hit: str) -> bool | None:
        return self.state.judgements.get(judgement_key(self.case, hit)) if self.case else None

    @command
    def use_model(self, path: Path | None) -> None:
        self.state.model_path = path

    @command
    def use_position(self, position: bool) -> None:
        self.state.position = position

    @command
    def index_folder(self, folder: Path) -> None:
        model = self.state.model_path
        position = self.state.position

        def make(progress: Progress) -> tuple[LesionIndex, dict[Path, str]]:
            return lesion_runs.index_folder(folder, Localizer.load(model) if model else None, progress, position)

        self._replace_index("Indexing", make)

    @command
    def load_index(self, path: Path) -> None:
        self._replace_index("Loading the index", lambda _: (LesionIndex.load(path), {}))

    @command
    def save_index(self, path: Path) -> None:
        current = self._current()
        self.jobs.write(path, lambda _: current().save(path))

    @command
    def query_case(self, name: str) -> None:
        self._search(lambda _: name, f"Studies like {name}.")

    @command
    def query_image(self) -> None:
        name = self.subject.chosen().name
        if self.subject.region is None:
            raise InputError("There is no lesion to search with; choose the image's Labels layer.")
        load = self._loader(self.subject.chosen())
        load_regions = self.subject.region_loader()

        def describe(index: LesionIndex) -> Case:
            objects = load_regions()
            assert objects is not None
            return index.describe(load(), objects)

        self._search(describe, f"Studies like the lesion in {name}.")

    @command
    def judge(self, hit: str, similar: bool | None) -> None:
        if self.case is None:
            raise InputError("Judgements join two indexed studies; search with a case of the index.")
        self._learn({judgement_key(self.case, hit): similar})

    @command
    def load_judgements(self, path: Path) -> None:
        blank = replace(self._indexed(), judgements={})

        def read(_: Progress) -> Judgements:
            return dict(lesion_runs.read_judgements(path, blank).judgements)

        self.jobs.run("judgements", read, self._learn, "Reading the judgements")

    @command
    def open_hit(self, name: str) -> None:
        """Show the study alone, and go to its lesion."""
        index = self._indexed()
        path = index.path(name)
        centre = index.centre(name)

        def receive(image: Image) -> None:
            self.state.opened[path] = add_images(self.viewer, as_layer_data(image, name))
            reveal()

        def reveal() -> None:
            own = self.state.opened[path]
            for layer in self.viewer.layers:  # another study's layers would blend into this one
                layer.visible = layer in own
            self.viewer.reset_view()
            look_at(self.viewer, own[0], centre)
            self.jobs.say(f"Opened {name} at its lesion. Other layers are hidden.")

        self.jobs.drop("open")
        if path in self.state.opened and all(layer in self.viewer.layers for layer in self.state.opened[path]):
            reveal()
        else:
            self.jobs.run("open", lambda _: read_image(path), receive, "Opening")

    @command
    def evaluate(self) -> None:
        current = self._current()

        def work(_: Progress) -> bytes:
            from ..lesions._evaluation import precision_recall
            from ..lesions.plots import save_precision_recall

            with TemporaryDirectory() as folder:
                save_precision_recall(precision_recall(current()), path := Path(folder, "plot.png"))
                return path.read_bytes()

        def receive(png: bytes) -> None:
            self.state.plot = png
            self.jobs.say("Precision against recall, by the judgements.")

        self.jobs.run("plot", work, receive, "Plotting")

    @command
    def save_plot(self, path: Path) -> None:
        if (png := self.state.plot) is None:
            raise InputError("There is no plot yet; press Plot.")
        if path.suffix.lower() != ".png":
            raise InputError("The plot is a PNG; give it a name that ends in .png.")

        def write(_: Progress) -> None:
            with atomic_path(path) as temporary:
                temporary.write_bytes(png)

        self.jobs.write(path, write)

    def _indexed(self) -> LesionIndex:
        if self.state.index is None:
            raise InputError("There is no index; index a folder of studies, or load one.")
        return self.state.index

    def _current(self) -> Callable[[], LesionIndex]:
        """For any thread to call: the index, once it has learned from every judgement so far."""
        index = self._indexed()
        judgements = dict(self.state.judgements)
        return lambda: _taught(index, judgements)

    def _replace_index(self, step: str, make: Callable[[Progress], tuple[LesionIndex, dict[Path, str]]]) -> None:
        def receive(answer: tuple[LesionIndex, dict[Path, str]]) -> None:
            self.jobs.drop("judgements", "plot")
            self.state.index, self.state.failures = answer
            self.state.judgements = {**self.state.index.judgements, **self._journal.judgements(self.state.index)}
            self.state.hits = []
            self.state.plot = None
            self.state.query = None
            skipped = next((f" Skipped {path.name}: {why}" for path, why in self.state.failures.items()), "")
            self._search(lambda _: None, f"The index is ready.{skipped}")

        self.jobs.run("index", make, receive, step)

    def _learn(self, judgements: Judgements) -> None:
        self.state.judgements |= judgements
        self.state.plot = None
        query = self.state.query
        self.jobs.drop("plot")
        self._journal.add(self._indexed(), judgements)
        self._search(lambda _: query, "Your judgements are kept.")

    def _search(self, make_query: Callable[[LesionIndex], Query], message: str) -> None:
        current = self._current()

        def work(_: Progress) -> tuple[LesionIndex, Query, list[Hit]]:
            index = current()
            query = make_query(index)
            ranked = [] if query is None else index.query(query, HITS)
            return index, query, [Hit(name, distance, index.thumbnail(name)) for name, distance in ranked]

        def receive(answer: tuple[LesionIndex, Query, list[Hit]]) -> None:
            self.state.index, self.state.query, self.state.hits = answer
            self.jobs.say(message)

        self.jobs.run("search", work, receive, "Ranking")

    def _loader(self, layer: layers.Image) -> Callable[[], Image]:
        """With the channels that the Localize dock reads beside this layer, if it does."""
        for entry in OpenProject.of(self.workspace).entries:
            if entry.image is not None and entry.channels and layer in entry.channel_layers:
                return channels_loader(entry.channel_layers, entry.axes, entry.time)
        return self.subject.loader(layer)


class Journal:
    """One line for each judgement, which names its studies by path, so that it holds for any index that has both.

    The file only grows, so neither a crash nor a second window can take earlier judgements away.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, index: LesionIndex, judgements: Judgements) -> None:
        rows = ([str(index.path(query)), str(index.path(hit)), similar] for (query, hit), similar in judgements.items())
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self.path.open("a", encoding="ascii") as file:
                file.write("".join("\n" + json.dumps(row) for row in rows))
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path} ({error.strerror}); save the index to keep judgements."
            ) from error

    def judgements(self, index: LesionIndex) -> Judgements:
        """The last word on each pair of this index's studies."""
        names = {str(index.path(name)): name for name in index.names}
        found = Judgements()
        with suppress(OSError):  # there is no file before the first judgement
            for line in self.path.read_bytes().splitlines():
                with suppress(ValueError, TypeError, KeyError):  # cut short by a crash, or about other studies
                    query, hit, similar = json.loads(line)
                    found[judgement_key(names[query], names[hit])] = None if similar is None else bool(similar)
        return found


def _taught(index: LesionIndex, judgements: Judgements) -> LesionIndex:
    """The index with these judgements, and the weights that they give."""
    given = {names: similar for names, similar in judgements.items() if similar is not None}
    if given == index.judgements:
        return index
    return replace(index, judgements={}).with_judgements(given).relearned()
