"""The SPCM controller: describing, and on top of it search, classification and evaluation."""

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ...errors import InputError
from ...image import Array, Image
from ...io.tables import Table, write_table
from ...progress import Progress
from ...spcm.classifier import TextureClassifier
from ...spcm.descriptor import Descriptor
from ...spcm.search import DescriptorSet
from ...spcm_runs import Run, classification_table
from ..layer_data import as_layer_data
from ..view import add_images
from .collection import Collection, Files, OpenLayers, skipped
from .describing import Describing, write_descriptors
from .pictures import class_colours

if TYPE_CHECKING:
    from ...spcm.evaluation import GridResult

MATCHES = 20
_FOR_AND_AGAINST = {"name": "for and against", "colors": ["#2060ffff", "#ffffff00", "#ff2000ff"]}


class SpcmController(Describing):
    def __init__(self, viewer: ViewerModel) -> None:
        self.matches: Table = {}
        self.classifier: TextureClassifier | None = None
        self.predictions: Table = {}
        self.evaluation: GridResult | None = None
        self.scores: Table = {}
        self._index: tuple[Collection, DescriptorSet, Run[Descriptor]] | None = None
        super().__init__(viewer)

    def forget_image(self) -> None:
        self.forget("search")
        self.matches = {}
        super().forget_image()

    def search(self) -> None:
        """Rank the collection by its distance from the image. Files are described once for each dictionary."""
        subject, images, index = self.subject(), self.collection(), self._index
        kept, fresh = self._kept(), self._unfitted()

        def work(progress: Progress) -> Callable[[], None]:
            image, numbers = subject()
            dictionary = kept or images.fit(fresh, progress)
            query = dictionary.describe(image, None if numbers is None else numbers > 0)
            is_known = index is not None and index[0] is images and index[1].dictionary_id == dictionary.id
            run = index[2] if index and is_known else images.describe(dictionary, progress)
            described = DescriptorSet(list(run.results), list(run.results.values()))
            names, distances = zip(*described.nearest(query, MATCHES), strict=True)

            def show() -> None:
                if kept is None:
                    self._replace_dictionary(dictionary)
                self._index = images, described, run
                self.matches = {"rank": np.arange(len(names)) + 1, "image": names, "distance": distances}
                self.say(f"The most similar image in {images.title} is {names[0]}.{skipped(run)}")

            return show

        self.start("search", "Searching", work, lambda show: show())

    def open_match(self, name: str) -> None:
        """Add a file that the search found to the viewer."""
        assert self._index is not None
        images = self._index[0]

        def receive(image: Image) -> None:
            add_images(self.viewer, as_layer_data(image, name))
            self.say(f"Opened {name}.")

        if name in self.viewer.layers:
            self.viewer.layers.selection.active = self.viewer.layers[name]
        elif isinstance(images, Files):
            self.start("open", "Opening", lambda _: images.images()[images.listed.names.index(name)], receive)

    def export_collection(self, path: Path) -> None:
        if self._index is None:
            raise InputError("The images are not described yet; press Find similar.")
        self.write(path, write_descriptors(self._index[1]))

    def train(self) -> None:
        files, labels = self._labelled()
        fit = partial(TextureClassifier().fit, files.images(), labels, patients=files.listed.patients)
        self.start("classifier", "Training", fit, self._use)

    def load_classifier(self, path: Path) -> None:
        self.start("classifier", "Loading the classifier", lambda _: TextureClassifier.load(path), self._use)

    def save_classifier(self, path: Path) -> None:
        self.write(path, self._trained().save)

    def classify_image(self) -> None:
        """Classify the whole image, whatever the region."""
        layer = self.chosen()
        self._classify("classify", OpenLayers(layer.name, {layer.name: self._loader(layer)}))

    def classify_collection(self) -> None:
        self._classify("classify all", self.collection())

    def export_predictions(self, path: Path) -> None:
        self.write(path, partial(_write, self.predictions))

    def show_heat_map(self, name: Hashable | None = None) -> None:
        """The evidence for this class, or else for the predicted one. It is blank outside the region."""
        classifier, subject = self._trained(), self.subject()

        def work(progress: Progress) -> tuple[Array, float]:
            image, numbers = subject()
            evidence = _within(classifier.evidence_map(image, name), numbers)
            return evidence, float(np.abs(evidence).max()) or 1.0

        def receive(answer: tuple[Array, float]) -> None:
            evidence, reach = answer
            style = {"colormap": _FOR_AND_AGAINST, "opacity": 0.7, "rgb": False, "contrast_limits": (-reach, reach)}
            layer = self.show("heat map", evidence, layers.Image, **style)
            layer.contrast_limits_range = layer.contrast_limits = -reach, reach
            self.say(f"Red speaks for {'the predicted class' if name is None else name}, and blue against it.")

        self.start("heat map", "Making the heat map", work, receive)

    def show_class_map(self, window: int | None = None) -> None:
        classifier, subject = self._trained(), self.subject()

        def work(progress: Progress) -> Array:
            image, numbers = subject()
            return _within(classifier.class_map(image, window, progress=progress), numbers)

        def receive(picture: Array) -> None:
            names, layer = list(classifier.classes), self.show("class map", picture, opacity=0.5)
            layer.colormap = class_colours(len(names))
            layer.features = {"index": np.arange(len(names)) + 1, "class": names}
            self.say("Class map: " + ", ".join(f"{k} is {name}" for k, name in enumerate(names, 1)) + ".")

        self.start("class map", "Making the class map", work, receive)

    def evaluate(self, whole_grid: bool) -> None:
        """The paper's evaluation, on its whole grid or at the dock's settings."""
        (files, labels), settings = self._labelled(), dict(self.settings)

        def work(progress: Progress) -> "tuple[GridResult, Table]":
            from ...spcm.evaluation import evaluate_grid

            run = partial(evaluate_grid, files.images(), labels, files.listed.patients, progress=progress)
            point = int(settings["size"]), settings["regularization"]
            result = run() if whole_grid else run(grid=[point], n_classes=[int(settings["n_classes"])])
            table = result.table()
            return result, {name: table[name] for name in ("method", "accuracy", "protocol", *table)}

        def receive(answer: "tuple[GridResult, Table]") -> None:
            self.evaluation, self.scores = answer
            self.say(f"Evaluated {files.summary}.")

        self.start("evaluate", "Evaluating", work, receive)

    def export_evaluation(self, path: Path) -> None:
        """As CSV, or as the plot of accuracy against N under any other extension."""
        if (result := self.evaluation) is None:
            raise InputError("There is no evaluation yet; press Evaluate.")

        def plot(path: Path) -> None:
            from ...spcm.plots import save_accuracy_plot

            save_accuracy_plot(result, path)

        self.write(path, partial(_write, self.scores) if path.suffix.lower() == ".csv" else plot)

    def _labelled(self) -> tuple[Files, list[str]]:
        if self.files is None or self.files.listed.labels is None:
            raise InputError(
                "The collection has no classes; choose a folder with one folder for each class, "
                "or a CSV list with a class column."
            )
        return self.files, self.files.listed.labels

    def _trained(self) -> TextureClassifier:
        if self.classifier is None:
            raise InputError("There is no classifier; train or load one.")
        return self.classifier

    def _use(self, classifier: TextureClassifier) -> None:
        self.forget("classify", "classify all", "heat map", "class map")
        self.remove("heat map", "class map")
        self.classifier, self.predictions = classifier, {}
        self.say(f"The classifier knows {', '.join(map(str, classifier.classes))}.")

    def _classify(self, lane: str, images: Collection) -> None:
        classifier = self._trained()

        def receive(run: Run[Array]) -> None:
            self.predictions = classification_table(classifier, run)
            (name, chances), *others = run.results.items()
            verdict = f"{name} is {classifier.classes[chances.argmax()]}, with probability {chances.max():.2f}."
            self.say((f"Classified {len(run.results)} images." if others else verdict) + skipped(run))

        self.start(lane, "Classifying", partial(images.classify, classifier), receive)


def _within(picture: Array, numbers: Array | None) -> Array:
    return picture if numbers is None else picture * (numbers > 0)


def _write(table: Table, path: Path) -> None:
    write_table(path, table)
