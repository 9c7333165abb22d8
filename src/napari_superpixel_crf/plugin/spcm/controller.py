"""The SPCM controller: describing, and on top of it search, classification and evaluation."""

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ..._progress import Progress
from ...batch._spcm import Run, classification_table, validation_table
from ...errors import InputError
from ...image import Array, Image
from ...io._tables import Table, write_table
from ...spcm.classifier import TextureClassifier
from ...spcm.classifier_validation import CrossValidation, cross_validate
from ...spcm.descriptor import Descriptor
from ...spcm.search import DescriptorSet
from ..layer_data import as_layer_data
from ..view import add_images
from .collection import Collection, Files, OpenLayers, skipped
from .describing import Describing, write_descriptors
from .pictures import AGAINST, FOR, HEAT_COLOURS, class_colour, heat_reach, ready_to_show

if TYPE_CHECKING:
    from ...spcm.evaluation import GridResult

MATCHES = 20
_CLASS = "evidence for"


class SpcmController(Describing):
    def __init__(self, viewer: ViewerModel) -> None:
        self.matches: Table = {}
        self.query = ""
        """The name of the image that the matches are for. They stay while the user looks through them."""
        self.classifier: TextureClassifier | None = None
        self.predictions: Table = {}
        self.evaluation: GridResult | CrossValidation | None = None
        self.scores: Table = {}
        self._index: tuple[Collection, DescriptorSet, Run[Descriptor], object] | None = None
        self._is_about_one_image = False
        super().__init__(viewer)

    @property
    def legend(self) -> list[tuple[str, str]]:
        """The colours of the maps on show, each with its meaning."""
        entries = []
        if self.classifier is not None and self.on_show("class map") is not None:
            entries += [(class_colour(index), str(name)) for index, name in enumerate(self.classifier.classes)]
        if (heat := self.on_show("heat map")) is not None:
            entries += [(FOR, f"for {heat.metadata[_CLASS]}"), (AGAINST, "against it")]
        return entries

    def forget_image(self) -> None:
        self.forget("search")
        if self._is_about_one_image:
            self.predictions = {}
        super().forget_image()

    def search(self) -> None:
        """Rank the collection by its distance from the image. Files are described again only if they change."""
        subject, images, index = self.subject(), self.collection(), self._index
        kept, fresh, name = self._kept(), self._unfitted(), self.chosen().name

        def work(progress: Progress) -> Callable[[], None]:
            image, numbers = subject()
            dictionary = kept or images.fit(fresh, progress)
            query = dictionary.describe(image, None if numbers is None else numbers > 0)
            state = images.state()
            is_known = index is not None and index[3] == state and index[1].dictionary_id == dictionary.id
            run = index[2] if index and is_known else images.describe(dictionary, progress)
            described = DescriptorSet(list(run.results), list(run.results.values()))
            names, distances = zip(*described.nearest(query, MATCHES), strict=True)

            def show() -> None:
                if kept is None:
                    self._replace_dictionary(dictionary)
                self._index, self.query = (images, described, run, state), name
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
            self._follow_layers()
            self.say(f"Opened {name}.")

        if name in self.viewer.layers:
            self.viewer.layers.selection.active = layer = self.viewer.layers[name]
            if layer in self.images:
                self.select(layer)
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

        def work(progress: Progress) -> tuple[Hashable, Array, float]:
            image, numbers = subject()
            target = classifier.predict([image])[0] if name is None else name
            evidence = _within(classifier.evidence_map(image, target), numbers)
            return target, evidence, heat_reach(evidence)

        def receive(answer: tuple[Hashable, Array, float]) -> None:
            target, evidence, reach = answer
            style = {"colormap": HEAT_COLOURS, "opacity": 0.7, "rgb": False, "contrast_limits": (-reach, reach)}
            layer = self.show("heat map", evidence, layers.Image, **style)
            layer.contrast_limits_range = layer.contrast_limits = -reach, reach
            layer.metadata[_CLASS] = target
            self._hide("class map")
            self.say(f"Yellow speaks for {target}{', the predicted class' * (name is None)}, and cyan against it.")

        self.start("heat map", "Making the heat map", work, receive)

    def show_class_map(self, window: int | None = None) -> None:
        classifier, subject = self._trained(), self.subject()

        def work(progress: Progress) -> Array:
            image, numbers = subject()
            return ready_to_show(_within(classifier.class_map(image, window, progress=progress), numbers))

        def receive(picture: Array) -> None:
            names = list(classifier.classes)
            layer = self.show_classes("class map", picture, len(names), 0.5)
            self._hide("heat map")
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

    def validate_classifier(self) -> None:
        """Score what Train would make of the collection. The classifier in use plays no part, and stays."""
        files, labels = self._labelled()

        def receive(validation: CrossValidation) -> None:
            self.evaluation, self.scores = validation, validation_table(validation, files.listed.names)
            self.say(f"Cross-validated the classifier on {files.summary}.")

        work = partial(cross_validate, files.images(), labels, files.listed.patients)
        self.start("evaluate", "Cross-validating", work, receive)

    def export_evaluation(self, path: Path) -> None:
        """As CSV, or as the plot of accuracy against N under any other extension."""
        if (result := self.evaluation) is None:
            raise InputError("There is no evaluation yet; press Evaluate.")

        def plot(path: Path) -> None:
            from ...spcm.plots import save_accuracy_plot

            if isinstance(result, CrossValidation):
                raise InputError("The classifier has no N to plot against; give a name that ends in .csv.")
            save_accuracy_plot(result, path)

        self.write(path, partial(_write, self.scores) if path.suffix.lower() == ".csv" else plot)

    def _hide(self, role: str) -> None:
        """One map over the other gives colours that are in neither legend."""
        if (layer := self.on_show(role)) is not None:
            layer.visible = False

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
        self.blank("heat map", "class map")
        self.classifier, self.predictions = classifier, {}
        self.say(f"The classifier knows {', '.join(map(str, classifier.classes))}.")

    def _classify(self, lane: str, images: Collection) -> None:
        classifier = self._trained()

        def receive(run: Run[Array]) -> None:
            self.predictions, self._is_about_one_image = classification_table(classifier, run), lane == "classify"
            (name, chances), *others = run.results.items()
            verdict = f"{name} is {classifier.classes[chances.argmax()]}, with probability {chances.max():.2f}."
            self.say((f"Classified {len(run.results)} images." if others else verdict) + skipped(run))

        self.start(lane, "Classifying", partial(images.classify, classifier), receive)


def _within(picture: Array, numbers: Array | None) -> Array:
    return picture if numbers is None else picture * (numbers > 0)


def _write(table: Table, path: Path) -> None:
    write_table(path, table)
