"""The dictionary, what it says about the chosen image, and the search for similar images."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari import layers
from pydantic import BaseModel, Field

from ..._progress import Progress, part
from ...batch import Run
from ...errors import InputError
from ...image import Array, Image
from ...io._tables import Table, write_table
from ...spcm.descriptor import ClassMap, Descriptor
from ...spcm.dictionary import SuperpixelDictionary
from ...spcm.search import DescriptorSet
from .._jobs import command
from .._results import label_colours
from .._subject import Subject
from .._workspace import Workspace
from .collection import Collection, CollectionChooser, skipped
from .keeping import Keeper
from .pictures import class_colour, matrix_picture, narrowed, sample_picture, show_classes

SAMPLES_PER_CLASS = 7
MATCHES = 20
_ITS_OWN = " A dictionary that you built or loaded keeps its own."


class DictionarySettings(BaseModel, frozen=True):
    """For the next dictionary that is fitted."""

    size: int = Field(
        default=16, ge=2, le=256, title="Sz", description="The side of a superpixel, in pixels." + _ITS_OWN
    )
    regularization: float = Field(
        default=0.1,
        ge=0.001,
        le=100,
        title="Reg",
        description="Higher makes superpixels squarer; lower lets them follow edges." + _ITS_OWN,
    )
    n_classes: int = Field(
        default=32, ge=2, le=256, title="N", description="The number of superpixel classes." + _ITS_OWN
    )


@dataclass(frozen=True, eq=False)
class Description:
    name: str
    class_map: ClassMap
    labels: Array
    descriptor: Descriptor
    matrix_picture: Array
    samples: list[list[Array]]
    """RGBA bytes, for each class."""


class _Described(NamedTuple):
    """A collection with its descriptors, which hold for as long as its `state` is equal."""

    images: Collection
    state: object
    dictionary: SuperpixelDictionary
    run: Run[Descriptor]

    @property
    def descriptors(self) -> DescriptorSet:
        return DescriptorSet(list(self.run.results), list(self.run.results.values()))


@dataclass
class DescribingState:
    """What outlives the dock."""

    settings: DictionarySettings = field(default_factory=DictionarySettings)
    dictionary: SuperpixelDictionary | None = None
    is_provisional: bool = True
    """Whether the dictionary was fitted in passing to one image or collection, and so may suit no other."""
    description: Description | None = None
    pair: tuple[int, int] | None = None
    objects: DescriptorSet | None = None
    objects_table: Table = field(default_factory=dict)
    matches: Table = field(default_factory=dict)
    query: str = ""
    """The name of the image that the matches are for. They stay while the user looks through them."""
    searched: _Described | None = None


class Describing:
    def __init__(self, workspace: Workspace, subject: Subject, collection: CollectionChooser, autosave: bool) -> None:
        self.jobs = workspace.jobs
        self.state = workspace.kept(DescribingState, DescribingState)
        self._subject = subject
        self._collection = collection
        self._keeper = Keeper(workspace, "dictionary", ".spcmdict", _save_copy, SuperpixelDictionary.load, autosave)
        self._keeper.bring_back(self._take_back)
        subject.changed.connect(self._forget_description)
        subject.edited.connect(self._outdate, max_args=1)

    @command
    def change_settings(self, **changes: Any) -> None:
        self.state.settings = self.state.settings.model_copy(update=changes)

    @command
    def describe(self) -> None:
        """Use the dictionary that was built or loaded. Without one, fit one to this image alone."""
        name = self._subject.chosen().name
        load = self._subject.masked_loader()
        kept = self._kept()
        fresh = self._unfitted()

        def work(progress: Progress) -> tuple[SuperpixelDictionary, Description]:
            image, mask = load()
            dictionary = kept or fresh.fit([image], None if mask is None else [mask], progress=part(progress, 0, 0.7))
            progress(0.7, "Describing")
            return dictionary, _describe(dictionary, name, image, mask)

        self.jobs.run("describe", work, lambda answer: self._show_description(*answer), "Describing")

    @command
    def build_dictionary(self) -> None:
        fresh = self._unfitted()

        def work(images: Collection, progress: Progress) -> SuperpixelDictionary:
            return images.fit(fresh, progress)

        self._collection.run("dictionary", self._collection.chosen(), work, self._adopt, "Building the dictionary")

    @command
    def load_dictionary(self, path: Path) -> None:
        self.jobs.run("dictionary", lambda _: SuperpixelDictionary.load(path), self._adopt, "Loading the dictionary")

    @command
    def save_dictionary(self, path: Path) -> None:
        if (dictionary := self.state.dictionary) is None:
            raise InputError("There is no dictionary; press Describe, or build or load one.")
        self.jobs.write(path, lambda _: dictionary.save(path))

    @command
    def clear_dictionary(self) -> None:
        self.jobs.drop("dictionary")
        self._replace_dictionary(None)
        self._keeper.keep(None)
        self.jobs.say("Describe now fits a dictionary to the image alone.")

    @command
    def show_pairs(self, first: int, second: int) -> None:
        """Light up the touching superpixels of these two classes, which count from 0."""
        description = self._described()
        self.state.pair = (first, second)

        def receive(pairs: Array) -> None:
            self._subject.show("pairs", pairs.view(np.uint8), colormap=label_colours({1: "#ffff00"}), opacity=0.9)
            names = f"classes {first + 1} and {second + 1}"
            self.jobs.say(f"The pairs of {names} are yellow." if pairs.any() else f"{names.capitalize()} never touch.")

        self.jobs.run("pairs", lambda _: description.class_map.pairs(first, second), receive)

    @command
    def describe_objects(self) -> None:
        """One descriptor for each label or shape of the region layer."""
        if self._subject.region is None:
            raise InputError("There are no objects; choose a Labels or Shapes layer as the region.")
        load = self._subject.loader(self._subject.chosen())
        load_regions = self._subject.region_loader()
        kept = self.state.dictionary if self.state.description else self._kept()
        fresh = self._unfitted()

        def work(progress: Progress) -> tuple[SuperpixelDictionary, DescriptorSet, Table]:
            image = load()
            regions = load_regions()
            assert regions is not None
            dictionary = kept or fresh.fit([image], progress=part(progress, 0, 0.7))
            progress(0.7, "Describing the objects")
            found = dictionary.describe_objects(image, regions)
            histograms = np.array([descriptor.histogram for descriptor in found.values()])
            table = {"id": np.array(list(found))} | {f"class {k}": share for k, share in enumerate(histograms.T, 1)}
            return dictionary, DescriptorSet(list(map(str, found)), list(found.values())), table

        def receive(answer: tuple[SuperpixelDictionary, DescriptorSet, Table]) -> None:
            self.state.dictionary, self.state.objects, self.state.objects_table = answer
            self.jobs.say(f"Objects described: {len(self.state.objects)}.")

        self.jobs.run("objects", work, receive, "Describing the objects")

    @command
    def search(self) -> None:
        """Rank the collection by its distance from the image. Files are described again only if they change."""
        name = self._subject.chosen().name
        load = self._subject.masked_loader()
        describe = self._collection_describer()

        def work(images: Collection, progress: Progress) -> tuple[_Described, list[tuple[str, float]]]:
            image, mask = load()
            searched = describe(images, progress)
            return searched, searched.descriptors.nearest(searched.dictionary.describe(image, mask), MATCHES)

        def receive(answer: tuple[_Described, list[tuple[str, float]]]) -> None:
            searched, nearest = answer
            names, distances = zip(*nearest, strict=True)
            if self.state.is_provisional and self.state.dictionary is not searched.dictionary:
                self._replace_dictionary(searched.dictionary)
            self.state.searched = searched
            self.state.matches = {"rank": np.arange(len(names)) + 1, "image": names, "distance": distances}
            self.state.query = name
            self.jobs.say(f"The most similar image in {searched.images.title} is {names[0]}.{skipped(searched.run)}")

        self._collection.run("search", self._collection.chosen(), work, receive, "Searching")

    @command
    def open_match(self, name: str) -> None:
        """Show an image that the search found."""
        self._collection.open(self._searched().images, name, lambda: self.jobs.say(f"Opened {name}."))

    @command
    def export_descriptor(self, path: Path) -> None:
        """As CSV or NPZ, or as a plot under any other extension."""
        description = self._described()

        def plot(_: Progress) -> None:
            from ...spcm.plots import save_descriptor_plot

            save_descriptor_plot(description.descriptor, path)

        if path.suffix.lower() in (".csv", ".npz"):
            self._export(DescriptorSet([description.name], [description.descriptor]), path)
        else:
            self.jobs.write(path, plot)

    @command
    def export_objects(self, path: Path) -> None:
        if self.state.objects is None:
            raise InputError("No objects are described yet; press Describe each object.")
        self._export(self.state.objects, path)

    @command
    def export_collection(self, path: Path) -> None:
        """The descriptors of the collection as it is now, which may have changed since the search."""
        images = self._collection.chosen()
        describe = self._collection_describer()
        self.jobs.write(path, lambda progress: _write(describe(images.as_now(), progress).descriptors, path), True)

    def _export(self, descriptors: DescriptorSet, path: Path) -> None:
        self.jobs.write(path, lambda _: _write(descriptors, path))

    def _collection_describer(self) -> Callable[[Collection, Progress], _Described]:
        """Without a built or loaded dictionary, it fits one to the collection. Either change makes it start over."""
        last = self.state.searched
        kept = self._kept()
        recipe = kept.id if kept else self.state.settings
        fresh = self._unfitted()

        def describe(images: Collection, progress: Progress) -> _Described:
            state = (recipe, images.state())
            if last is not None and last.state == state:
                return last
            dictionary = kept or images.fit(fresh, progress)
            return _Described(images, state, dictionary, images.describe(dictionary, progress))

        return describe

    def _kept(self) -> SuperpixelDictionary | None:
        return None if self.state.is_provisional else self.state.dictionary

    def _unfitted(self) -> SuperpixelDictionary:
        settings = self.state.settings
        return SuperpixelDictionary(settings.size, settings.regularization, settings.n_classes)

    def _described(self) -> Description:
        if self.state.description is None:
            raise InputError("The image is not described yet; press Describe.")
        return self.state.description

    def _searched(self) -> _Described:
        if self.state.searched is None:
            raise InputError("The images are not described yet; press Find similar.")
        return self.state.searched

    def _forget_description(self) -> None:
        self.jobs.drop("describe", "pairs", "search")
        self.state.description = None
        self.state.pair = None
        self._forget_objects()

    def _forget_objects(self) -> None:
        self.jobs.drop("objects")
        self.state.objects = None
        self.state.objects_table = {}

    def _outdate(self, image: layers.Image) -> None:
        self._subject.blank("superpixel classes", "pairs", of=image)

    def _replace_dictionary(self, dictionary: SuperpixelDictionary | None, is_provisional: bool = True) -> None:
        self.state.dictionary = dictionary
        self.state.is_provisional = is_provisional
        self._forget_description()
        self._subject.blank("superpixel classes", "pairs")

    def _take_back(self, dictionary: SuperpixelDictionary) -> None:
        self._replace_dictionary(dictionary, is_provisional=False)
        self.jobs.say("The dictionary of last time is back.")

    def _adopt(self, dictionary: SuperpixelDictionary) -> None:
        self._replace_dictionary(dictionary, is_provisional=False)
        self._keeper.keep(dictionary)
        self.jobs.say("The dictionary is ready.")
        if self._subject.image is not None:
            self.describe()

    def _show_description(self, dictionary: SuperpixelDictionary, description: Description) -> None:
        if self.state.dictionary is None or dictionary.id != self.state.dictionary.id:
            self._forget_objects()
        self.state.dictionary = dictionary
        self.state.description = description
        self.state.pair = None
        self.jobs.drop("pairs")
        self._subject.blank("pairs")
        colours = {index + 1: class_colour(index) for index in range(len(description.descriptor.histogram))}
        show_classes(self._subject, "superpixel classes", description.labels, colours, opacity=0.45)
        self.jobs.say(f"Described {description.name}. Click a cell of the matrix to see its pairs.")


def _write(descriptors: DescriptorSet, path: Path) -> None:
    """As NPZ under that extension, and as CSV under any other."""
    if path.suffix.lower() == ".npz":
        descriptors.save(path)
    else:
        write_table(path, descriptors.table())


def _save_copy(dictionary: SuperpixelDictionary, path: Path) -> None:
    """Saved as it is, a dictionary without a name would take the file's."""
    named = copy(dictionary)
    named.name = dictionary.name
    named.save(path)


def _describe(dictionary: SuperpixelDictionary, name: str, image: Image, mask: Array | None) -> Description:
    class_map = dictionary.classify(image, mask)
    descriptor = class_map.descriptor
    samples = [list(map(sample_picture, crops)) for crops in class_map.samples(SAMPLES_PER_CLASS)]
    labels = narrowed(class_map.labels)
    return Description(name, class_map, labels, descriptor, matrix_picture(descriptor.matrix), samples)
