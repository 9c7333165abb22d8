"""The Lesions controller: the index, the query, and the marks that teach the weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from napari import layers
from napari.components import ViewerModel

from ... import lesion_runs
from ..._files import atomic_path
from ..._progress import Progress
from ...crf.localizer import Localizer
from ...errors import InputError
from ...image import Array, Image
from ...io.images import read_image
from ...lesions._distance import pair
from ...lesions.index import Case, LesionIndex
from ..autosave import autosave_folder
from ..channels import channels_loader
from ..layer_data import as_layer_data
from ..library import Library
from ..spcm.regions import Region
from ..spcm.workspace import Workspace
from ..view import add_images, look_at
from .marks import Journal, Marks, taught

HITS = 20
Query = str | Case | None


@dataclass(frozen=True, eq=False)
class Hit:
    name: str
    distance: float
    thumbnail: Array


class LesionsController(Workspace):
    def __init__(self, viewer: ViewerModel) -> None:
        self.index: LesionIndex | None = None
        self.failures: dict[Path, str] = {}
        self.model_path: Path | None = None
        self.position = True
        """Whether the place of a lesion counts in the next folder that is indexed."""
        self.marks: Marks = {}
        """All judgements, including those that the index has yet to learn from."""
        self.hits: list[Hit] = []
        self.plot: bytes | None = None
        """Precision against recall, as a PNG."""
        self._query: Query = None
        self._journal = Journal(autosave_folder() / "lesion-marks.jsonl")
        self._opened: dict[Path, list[layers.Image]] = {}
        super().__init__(viewer)
        self.message = "Index a folder of studies, or load an index." if self.index is None else "The index is ready."

    @property
    def case(self) -> str | None:
        """The indexed study that the hits are for, unless they are for an open image."""
        return self._query if isinstance(self._query, str) else None

    @property
    def regions(self) -> list[Region]:
        """The Labels layers, but for strokes, whose background would pass for a lesion."""
        found = super().regions
        return [layer for layer in found if isinstance(layer, layers.Labels) and not layer.name.endswith(" strokes")]

    @property
    def summary(self) -> str:
        if self.index is None:
            return "No index yet."
        skipped = f", skipped: {len(self.failures)}" * bool(self.failures)
        judged = sum(similar is not None for similar in self.marks.values())
        weights = "uniform" if self.index.learned is None else "learned"
        return f"Studies: {len(self.index.names)}{skipped}. Judgements: {judged}. Weights: {weights}."

    def verdict(self, hit: str) -> bool | None:
        return self.marks.get(pair(self.case, hit)) if self.case else None

    def use_model(self, path: Path | None) -> None:
        self.model_path = path
        self.events.changed()

    def use_position(self, position: bool) -> None:
        self.position = position

    def index_folder(self, folder: Path) -> None:
        model, position = self.model_path, self.position

        def make(progress: Progress) -> tuple[LesionIndex, dict[Path, str]]:
            return lesion_runs.index_folder(folder, Localizer.load(model) if model else None, progress, position)

        self._replace_index("Indexing", make)

    def load_index(self, path: Path) -> None:
        self._replace_index("Loading the index", lambda _: (LesionIndex.load(path), {}))

    def save_index(self, path: Path) -> None:
        current = self._current()
        self.write(path, lambda path: current().save(path))

    def query_case(self, name: str) -> None:
        self._search(lambda _: name, f"Studies like {name}.")

    def query_image(self) -> None:
        name = self.chosen().name
        if self.region is None:
            raise InputError("There is no lesion to search with; choose the image's Labels layer.")
        subject = self.subject()

        def describe(index: LesionIndex) -> Case:
            image, objects = subject()
            assert objects is not None
            return index.describe(image, objects)

        self._search(describe, f"Studies like the lesion in {name}.")

    def mark(self, hit: str, similar: bool | None) -> None:
        if self.case is None:
            raise InputError("Marks join two indexed studies; search with a case of the index.")
        self._learn({pair(self.case, hit): similar})

    def load_judgements(self, path: Path) -> None:
        blank = replace(self._indexed(), judgements={})

        def read(_: Progress) -> Marks:
            return dict(lesion_runs.read_judgements(path, blank).judgements)

        self.start("judgements", "Reading the judgements", read, self._learn)

    def open_hit(self, name: str) -> None:
        """Show the study alone, and go to its lesion."""
        index = self._indexed()
        path, centre = index.path(name), index.centre(name)

        def receive(image: Image) -> None:
            self._opened[path] = add_images(self.viewer, as_layer_data(image, name))
            reveal()

        def reveal() -> None:
            own = self._opened[path]
            for layer in self.viewer.layers:  # another study's layers would blend into this one
                layer.visible = layer in own
            self.viewer.reset_view()
            look_at(self.viewer, own[0], centre)
            self.say(f"Opened {name} at its lesion. Other layers are hidden.")

        self.forget("open")
        if path in self._opened and all(layer in self.viewer.layers for layer in self._opened[path]):
            reveal()
        else:
            self.start("open", "Opening", lambda _: read_image(path), receive)

    def evaluate(self) -> None:
        current = self._current()

        def work(_: Progress) -> bytes:
            from ...lesions._evaluation import precision_recall
            from ...lesions.plots import save_precision_recall

            with TemporaryDirectory() as folder:
                save_precision_recall(precision_recall(current()), path := Path(folder, "plot.png"))
                return path.read_bytes()

        def receive(png: bytes) -> None:
            self.plot = png
            self.say("Precision against recall, by the judgements.")

        self.start("plot", "Plotting", work, receive)

    def save_plot(self, path: Path) -> None:
        if (png := self.plot) is None:
            raise InputError("There is no plot yet; press Plot.")
        if path.suffix.lower() != ".png":
            raise InputError("The plot is a PNG; give it a name that ends in .png.")

        def write(path: Path) -> None:
            with atomic_path(path) as temporary:
                temporary.write_bytes(png)

        self.write(path, write)

    def _indexed(self) -> LesionIndex:
        if self.index is None:
            raise InputError("There is no index; index a folder of studies, or load one.")
        return self.index

    def _current(self) -> Callable[[], LesionIndex]:
        """For any thread to call: the index, once it has learned from every mark so far."""
        index, marks = self._indexed(), dict(self.marks)
        return lambda: taught(index, marks)

    def _replace_index(self, step: str, make: Callable[[Progress], tuple[LesionIndex, dict[Path, str]]]) -> None:
        def receive(answer: tuple[LesionIndex, dict[Path, str]]) -> None:
            self.forget("judgements", "plot")
            self.index, self.failures = answer
            self.marks = {**self.index.judgements, **self._journal.marks(self.index)}
            self.hits, self.plot, self._query = [], None, None
            skipped = next((f" Skipped {path.name}: {why}" for path, why in self.failures.items()), "")
            self._search(lambda _: None, f"The index is ready.{skipped}")

        self.start("index", step, make, receive)

    def _learn(self, marks: Marks) -> None:
        self.marks |= marks
        self.plot, query = None, self._query
        self.forget("plot")
        self._journal.add(self._indexed(), marks)
        self._search(lambda _: query, "Your judgements are kept.")

    def _search(self, make_query: Callable[[LesionIndex], Query], message: str) -> None:
        current = self._current()

        def work(_: Progress) -> tuple[LesionIndex, Query, list[Hit]]:
            index = current()
            query = make_query(index)
            ranked = [] if query is None else index.query(query, HITS)
            return index, query, [Hit(name, distance, index.thumbnail(name)) for name, distance in ranked]

        def receive(answer: tuple[LesionIndex, Query, list[Hit]]) -> None:
            self.index, self._query, self.hits = answer
            self.say(message)

        self.start("search", "Ranking", work, receive)

    def _loader(self, layer: layers.Image) -> Callable[[], Image]:
        """With the channels that the Localize dock reads beside this layer, if it does."""
        for document in Library.of(self.viewer).documents:
            if document.image is not None and document.channels and layer in (document.image, *document.channels):
                return channels_loader(document.channel_layers, document.axes, document.time)
        return super()._loader(layer)
