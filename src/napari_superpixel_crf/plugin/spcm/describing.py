"""The dictionary, and what it says about the chosen image."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from napari import layers
from napari.components import ViewerModel

from ..._progress import Progress, part
from ...errors import InputError
from ...image import Array, Image
from ...io._tables import Table, write_table
from ...spcm.descriptor import ClassMap, Descriptor
from ...spcm.dictionary import SuperpixelDictionary
from ...spcm.search import DescriptorSet
from ..palette import label_colours
from .front import FrontWorkspace
from .pictures import class_colours, matrix_picture, ready_to_show, sample_picture

SAMPLES_PER_CLASS = 7
_COUNT = "number of classes"


@dataclass(frozen=True, eq=False)
class Description:
    name: str
    class_map: ClassMap
    labels: Array
    descriptor: Descriptor
    matrix_picture: Array
    samples: list[list[Array]]
    """RGBA bytes, for each class."""


class Describing(FrontWorkspace):
    def __init__(self, viewer: ViewerModel) -> None:
        self.settings: dict[str, float] = {"size": 16, "regularization": 0.1, "n_classes": 32}
        """For the next dictionary that is built."""
        self.dictionary: SuperpixelDictionary | None = None
        self.description: Description | None = None
        self.pair: tuple[int, int] | None = None
        self.objects: DescriptorSet | None = None
        self.objects_table: Table = {}
        self._is_provisional = True
        super().__init__(viewer)

    def forget_image(self) -> None:
        self.description, self.pair, self.objects, self.objects_table = None, None, None, {}
        super().forget_image()

    def describe(self) -> None:
        """Use the dictionary that was built or loaded. Without one, fit one to this image alone."""
        subject, name = self.subject(), self.chosen().name
        kept, fresh = self._kept(), self._unfitted()

        def work(progress: Progress) -> tuple[SuperpixelDictionary, Description]:
            image, numbers = subject()
            mask = None if numbers is None else numbers > 0
            dictionary = kept or fresh.fit([image], None if mask is None else [mask], progress=part(progress, 0, 0.7))
            progress(0.7, "Describing")
            return dictionary, _describe(dictionary, name, image, mask)

        self.start("describe", "Describing", work, lambda answer: self._show_description(*answer))

    def build_dictionary(self) -> None:
        images, fresh = self.collection(), self._unfitted()
        self.start("dictionary", "Building the dictionary", partial(images.fit, fresh), self._adopt)

    def load_dictionary(self, path: Path) -> None:
        self.start("dictionary", "Loading the dictionary", lambda _: SuperpixelDictionary.load(path), self._adopt)

    def save_dictionary(self, path: Path) -> None:
        self.write(path, self.fitted().save)

    def clear_dictionary(self) -> None:
        self.forget("dictionary")
        self._replace_dictionary(None)
        self.say("Describe now fits a dictionary to the image alone.")

    def fitted(self) -> SuperpixelDictionary:
        if self.dictionary is None:
            raise InputError("There is no dictionary; press Describe, or build or load one.")
        return self.dictionary

    def show_pairs(self, first: int, second: int) -> None:
        """Light up the touching superpixels of these two classes, which count from 0."""
        description = self._described()
        self.pair = first, second

        def receive(pairs: Array) -> None:
            self.show("pairs", pairs.view(np.uint8), colormap=label_colours({1: "#ffff00"}), opacity=0.9)
            names = f"{first + 1} and {second + 1}"
            self.say(f"The pairs of classes {names} are yellow." if pairs.any() else f"Classes {names} never touch.")

        self.run("pairs", lambda _: description.class_map.pairs(first, second), receive)

    def describe_objects(self) -> None:
        """One descriptor for each label or shape of the region layer."""
        if self.region is None:
            raise InputError("There are no objects; choose a Labels or Shapes layer as the region.")
        subject, fresh = self.subject(), self._unfitted()
        kept = self.dictionary if self.description else self._kept()

        def work(progress: Progress) -> tuple[SuperpixelDictionary, DescriptorSet, Table]:
            image, numbers = subject()
            assert numbers is not None
            dictionary = kept or fresh.fit([image], progress=part(progress, 0, 0.7))
            progress(0.7, "Describing the objects")
            found = dictionary.describe_objects(image, numbers)
            histograms = np.array([descriptor.histogram for descriptor in found.values()])
            table = {"id": np.array(list(found))} | {f"class {k}": share for k, share in enumerate(histograms.T, 1)}
            return dictionary, DescriptorSet(list(map(str, found)), list(found.values())), table

        def receive(answer: tuple[SuperpixelDictionary, DescriptorSet, Table]) -> None:
            self.dictionary, self.objects, self.objects_table = answer
            self.say(f"Objects described: {len(self.objects)}.")

        self.start("objects", "Describing the objects", work, receive)

    def export_descriptor(self, path: Path) -> None:
        """As CSV or NPZ, or as a plot under any other extension."""
        description = self._described()

        def write(path: Path) -> None:
            if path.suffix.lower() in (".csv", ".npz"):
                write_descriptors(DescriptorSet([description.name], [description.descriptor]))(path)
            else:
                from ...spcm.plots import save_descriptor_plot

                save_descriptor_plot(description.descriptor, path)

        self.write(path, write)

    def export_objects(self, path: Path) -> None:
        if self.objects is None:
            raise InputError("No objects are described yet; press Describe each object.")
        self.write(path, write_descriptors(self.objects))

    def show_classes(self, role: str, labels: Array, count: int, opacity: float) -> layers.Layer:
        """A layer is made with its colours, and given others only when they change: napari draws it anew for each."""
        colours = class_colours(count)
        layer = self.show(role, labels, opacity=opacity, colormap=colours)
        if layer.metadata.setdefault(_COUNT, count) != count:
            layer.colormap, layer.metadata[_COUNT] = colours, count
        return layer

    def _kept(self) -> SuperpixelDictionary | None:
        """The dictionary, unless it was fitted in passing to one image, and so may suit no other."""
        return None if self._is_provisional else self.dictionary

    def _unfitted(self) -> SuperpixelDictionary:
        settings = self.settings
        return SuperpixelDictionary(settings["size"], settings["regularization"], int(settings["n_classes"]))

    def _described(self) -> Description:
        if self.description is None:
            raise InputError("The image is not described yet; press Describe.")
        return self.description

    def _replace_dictionary(self, dictionary: SuperpixelDictionary | None) -> None:
        self.dictionary, self._is_provisional = dictionary, dictionary is None
        self.description, self.pair, self.objects, self.objects_table = None, None, None, {}
        self.forget("describe", "pairs", "objects", "search")
        self.blank("superpixel classes", "pairs")

    def _adopt(self, dictionary: SuperpixelDictionary) -> None:
        self._replace_dictionary(dictionary)
        self.say("The dictionary is ready.")
        if self.image is not None:
            self.describe()

    def _show_description(self, dictionary: SuperpixelDictionary, description: Description) -> None:
        if self.dictionary is None or dictionary.id != self.dictionary.id:
            self.forget("objects")
            self.objects, self.objects_table = None, {}
        self.dictionary, self.description, self.pair = dictionary, description, None
        self.forget("pairs")
        self.blank("pairs")
        self.show_classes("superpixel classes", description.labels, len(description.descriptor.histogram), 0.45)
        self.say(f"Described {description.name}. Click a cell of the matrix to see its pairs.")


def write_descriptors(descriptors: DescriptorSet) -> Callable[[Path], None]:
    """A writer of NPZ under that extension, and of CSV under any other."""
    return lambda path: (
        descriptors.save(path) if path.suffix.lower() == ".npz" else write_table(path, descriptors.table())
    )


def _describe(dictionary: SuperpixelDictionary, name: str, image: Image, mask: Array | None) -> Description:
    class_map = dictionary.classify(image, mask)
    descriptor = class_map.descriptor
    samples = [list(map(sample_picture, crops)) for crops in class_map.samples(SAMPLES_PER_CLASS)]
    labels = ready_to_show(class_map.labels)
    return Description(name, class_map, labels, descriptor, matrix_picture(descriptor.matrix), samples)
