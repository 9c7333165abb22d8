"""The texture classifier, its maps, and the evaluation of a collection."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari import layers

from ..._progress import Progress
from ...batch import Run
from ...batch._spcm import classification_table, validation_table
from ...errors import InputError
from ...image import Array
from ...io._tables import Table, write_table
from ...spcm.classifier import TextureClassifier
from ...spcm.classifier_validation import CrossValidation, cross_validate
from .._jobs import command
from .._subject import Subject
from .._workspace import Workspace
from .collection import Collection, CollectionChooser, Files, skipped
from .describing import DictionarySettings
from .keeping import Keeper
from .pictures import AGAINST, FOR, HEAT_COLOURS, heat_reach, narrowed, show_classes

if TYPE_CHECKING:
    from ...spcm.evaluation import GridResult

_CLASS = "evidence for"
NO_CLASS = ("#ffffff00", "no class (clear): glass or unfamiliar tissue")


@dataclass
class ClassifyingState:
    """What outlives the dock."""

    classifier: TextureClassifier | None = None
    predictions: Table = field(default_factory=dict)
    is_about_one_image: bool = False
    evaluation: "GridResult | CrossValidation | None" = None
    scores: Table = field(default_factory=dict)


class Classifying:
    def __init__(self, workspace: Workspace, subject: Subject, collection: CollectionChooser, autosave: bool) -> None:
        self.jobs = workspace.jobs
        self.state = workspace.kept(ClassifyingState, ClassifyingState)
        self._subject = subject
        self._collection = collection
        self._keeper = Keeper(
            workspace, "classifier", ".spcmclf", TextureClassifier.save, TextureClassifier.load, autosave
        )
        self._keeper.bring_back(lambda classifier: self._use(classifier, "The classifier of last time"))
        subject.changed.connect(self._forget_image)
        subject.edited.connect(self._outdate, max_args=1)

    @property
    def legend(self) -> list[tuple[str, str]]:
        """The colours of the maps on show, each with its meaning."""
        entries = []
        if self.state.classifier is not None and self._subject.in_sight("class map") is not None:
            entries += [*((kind.colour, kind.name) for kind in self.state.classifier.legend), NO_CLASS]
        if (heat := self._subject.in_sight("heat map")) is not None:
            entries += [(FOR, f"for {heat.metadata[_CLASS]}"), (AGAINST, "against it")]
        return entries

    @command
    def train(self) -> None:
        def work(files: Files, progress: Progress) -> TextureClassifier:
            return TextureClassifier().fit(files.images(), files.labels(), progress, patients=files.listed.patients)

        self._collection.run("classifier", self._collection.labelled(), work, self._adopt, "Training")

    @command
    def load_classifier(self, path: Path) -> None:
        self.jobs.run("classifier", lambda _: TextureClassifier.load(path), self._adopt, "Loading the classifier")

    @command
    def save_classifier(self, path: Path) -> None:
        classifier = self._trained()
        self.jobs.write(path, lambda _: classifier.save(path))

    @command
    def classify_image(self) -> None:
        """Classify what is in the region, or else the whole image."""
        classifier = self._trained()
        layer, region = self._subject.chosen(), self._subject.region
        name = layer.name if region is None else f"{layer.name} in {region.name}"
        load = self._subject.masked_loader()

        def work(progress: Progress) -> Run[Array]:
            image, mask = load()
            return Run({name: classifier.predict_proba([image], progress, masks=[mask])[0]})

        self.jobs.run("classify", work, partial(self._show_predictions, classifier, True), "Classifying")

    @command
    def classify_collection(self) -> None:
        classifier = self._trained()

        def work(images: Collection, progress: Progress) -> Run[Array]:
            return images.classify(classifier, progress)

        receive = partial(self._show_predictions, classifier, False)
        self._collection.run("classify all", self._collection.chosen(), work, receive, "Classifying")

    @command
    def export_predictions(self, path: Path) -> None:
        self._export(self.state.predictions, path)

    @command
    def show_heat_map(self, name: Hashable | None = None) -> None:
        """The evidence for this class, or else for the predicted one. It is blank outside the region."""
        classifier = self._trained()
        load = self._subject.masked_loader()

        def work(_: Progress) -> tuple[Hashable, Array, float]:
            image, mask = load()
            target = classifier.predict([image], masks=[mask])[0] if name is None else name
            evidence = _within(classifier.evidence_map(image, target), mask)
            return target, evidence, heat_reach(evidence)

        def receive(answer: tuple[Hashable, Array, float]) -> None:
            target, evidence, reach = answer
            style = {"colormap": HEAT_COLOURS, "opacity": 0.7, "rgb": False, "contrast_limits": (-reach, reach)}
            layer = self._subject.show("heat map", evidence, layers.Image, **style)
            layer.contrast_limits_range = layer.contrast_limits = (-reach, reach)
            layer.metadata[_CLASS] = target
            self._hide("class map")
            self.jobs.say(f"Yellow speaks for {target}{', the predicted class' * (name is None)}, and cyan against it.")

        self.jobs.run("heat map", work, receive, "Making the heat map")

    @command
    def show_class_map(self, window: int | None = None) -> None:
        classifier = self._trained()
        load = self._subject.masked_loader()
        window = None if classifier.is_from_regions else window

        def work(progress: Progress) -> tuple[Array, tuple[str, ...]]:
            image, mask = load()
            found = classifier.tissue_map(image, progress=progress, window=window)
            return narrowed(_within(found.labels, mask)), found.notices

        def receive(answer: tuple[Array, tuple[str, ...]]) -> None:
            labels, notices = answer
            names = {kind.value: kind.name for kind in classifier.legend}
            colours = {kind.value: kind.colour for kind in classifier.legend}
            layer = show_classes(self._subject, "class map", labels, colours, opacity=0.5)
            self._hide("heat map")
            layer.features = {"index": list(names), "class": list(names.values())}
            key = ", ".join(f"{value} is {name}" for value, name in names.items())
            self.jobs.say(" ".join([f"Class map: {key}, and 0 is no class.", *notices]))

        self.jobs.run("class map", work, receive, "Making the class map")

    @command
    def evaluate(self, settings: DictionarySettings | None) -> None:
        """The paper's evaluation at these settings, or with None on its whole grid."""

        def work(files: Files, progress: Progress) -> "tuple[GridResult, Table, str]":
            from ...spcm.evaluation import evaluate_grid

            run = partial(evaluate_grid, files.images(), files.labels(), files.listed.patients, progress=progress)
            if settings is not None:
                run = partial(run, grid=[(settings.size, settings.regularization)], n_classes=[settings.n_classes])
            result = run()
            table = result.table()
            table = {name: table[name] for name in ("method", "accuracy", "protocol", "split", *table)}
            return result, table, f"Evaluated {files.summary}, split {result.split.label}."

        self._collection.run("evaluate", self._collection.labelled(), work, self._show_scores, "Evaluating")

    @command
    def validate_classifier(self) -> None:
        """Score what Train would make of the collection. The classifier in use plays no part, and stays."""

        def work(files: Files, progress: Progress) -> tuple[CrossValidation, Table, str]:
            validation = cross_validate(files.images(), files.labels(), files.listed.patients, progress)
            table = validation_table(validation, files.listed.names)
            return (
                validation,
                table,
                f"Cross-validated the classifier on {files.summary}, split {validation.split.label}.",
            )

        self._collection.run("evaluate", self._collection.labelled(), work, self._show_scores, "Cross-validating")

    @command
    def export_evaluation(self, path: Path) -> None:
        """As CSV, or as the plot of accuracy against N under any other extension."""
        if (result := self.state.evaluation) is None:
            raise InputError("There is no evaluation yet; press Evaluate.")

        def plot(_: Progress) -> None:
            from ...spcm.plots import save_accuracy_plot

            if isinstance(result, CrossValidation):
                raise InputError("The classifier has no N to plot against; give a name that ends in .csv.")
            save_accuracy_plot(result, path)

        if path.suffix.lower() == ".csv":
            self._export(self.state.scores, path)
        else:
            self.jobs.write(path, plot)

    def _export(self, table: Table, path: Path) -> None:
        self.jobs.write(path, lambda _: write_table(path, table))

    def _forget_image(self) -> None:
        self.jobs.drop("classify", "heat map", "class map")
        if self.state.is_about_one_image:
            self.state.predictions = {}

    def _outdate(self, image: layers.Image) -> None:
        self._subject.blank("heat map", "class map", of=image)

    def _hide(self, role: str) -> None:
        """One map over the other gives colours that are in neither legend."""
        if (layer := self._subject.in_sight(role)) is not None:
            layer.visible = False

    def _trained(self) -> TextureClassifier:
        if self.state.classifier is None:
            raise InputError("There is no classifier; train or load one.")
        return self.state.classifier

    def _adopt(self, classifier: TextureClassifier) -> None:
        self._use(classifier, "The classifier")
        self._keeper.keep(classifier)

    def _use(self, classifier: TextureClassifier, title: str) -> None:
        self.jobs.drop("classify", "classify all", "heat map", "class map")
        self._subject.blank("heat map", "class map")
        self.state.classifier = classifier
        self.state.predictions = {}
        self.jobs.say(f"{title} knows {', '.join(kind.name for kind in classifier.legend)}.")

    def _show_predictions(self, classifier: TextureClassifier, is_about_one_image: bool, run: Run[Array]) -> None:
        self.state.predictions = classification_table(classifier, run)
        self.state.is_about_one_image = is_about_one_image
        (name, proba), *others = run.results.items()
        how_much = "in {:.0%} of its mapped tissue" if classifier.is_from_regions else "with probability {:.2f}"
        verdict = f"{name} is {classifier.legend[proba.argmax()].name}, {how_much.format(proba.max())}."
        self.jobs.say((f"Classified {len(run.results)} images." if others else verdict) + skipped(run))

    def _show_scores(self, answer: "tuple[GridResult | CrossValidation, Table, str]") -> None:
        self.state.evaluation, self.state.scores, message = answer
        self.jobs.say(message)


def _within(picture: Array, mask: Array | None) -> Array:
    return picture if mask is None else picture * (mask > 0)
