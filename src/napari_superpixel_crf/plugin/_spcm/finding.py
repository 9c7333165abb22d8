"""Find more like this: a region's similarity map, and its best matches in the image and in the collection."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from napari import layers

from ..._progress import Progress, part
from ...batch import Run, run_each
from ...errors import InputError
from ...image import Array, Box
from ...spcm.similarity import Match, RegionSearch, Similarity
from .._jobs import command
from .._source import layer_path
from .._subject import Subject
from .._view import look_at, pixel_at, units_per_world
from .._workspace import Workspace
from .collection import Collection, CollectionChooser, Opener, skipped
from .example import example_loader
from .pictures import OUTLINE, SIMILARITY_COLOURS, similarity_limits, thumbnails

MATCHES = 12
"""In the image, and as many in the collection."""
_FROM_ONE_FILE = 3
_SHARE_OF_CANVAS = 0.4


class Hit(NamedTuple):
    """`picture` is RGBA bytes."""

    name: str
    box: Box
    similarity: float
    picture: Array


@dataclass(frozen=True, eq=False)
class Gallery:
    """The matches of one search, which stay while the user looks through them."""

    image: layers.Image
    images: Collection
    region: Hit
    here: list[Hit]
    elsewhere: list[Hit]


@dataclass
class FindingState:
    """What outlives the dock."""

    gallery: Gallery | None = None
    in_collection: bool = True


class Finding:
    def __init__(self, workspace: Workspace, subject: Subject, collection: CollectionChooser) -> None:
        self.jobs = workspace.jobs
        self.state = workspace.kept(FindingState, FindingState)
        self._viewer = workspace.viewer
        self._subject = subject
        self._collection = collection
        self._searched: layers.Image | None = None
        subject.edited.connect(self._outdate)

    @command
    def include_collection(self, is_included: bool) -> None:
        self.state.in_collection = is_included

    @command
    def find(self) -> None:
        """Search the image, and show what is found there before going on to the collection."""
        subject = self._subject
        layer = subject.chosen()
        if "Z" in subject.axes:
            raise InputError(f"{layer.name} is a volume, and regions are searched in 2D; use Similar images.")
        load_example = example_loader(self._region(), layer, subject.axes, subject.time)
        image = subject.lazy_image(layer)
        images = self._collection.chosen()
        name = layer.name

        def work(progress: Progress) -> tuple[RegionSearch, Similarity, tuple[float, float], list[Hit]]:
            search = RegionSearch(image, *load_example())
            found = search.search(MATCHES, part(progress, 0.05, 1))
            own = [(name, match) for match in (Match(search.box, 1, search.picture), *found.matches)]
            return search, found, similarity_limits(found.map), _hits(search, own)

        def receive(answer: tuple[RegionSearch, Similarity, tuple[float, float], list[Hit]]) -> None:
            search, found, limits, (region, *here) = answer
            subject.return_to(layer)
            style = {"colormap": SIMILARITY_COLOURS, "opacity": 0.6, "rgb": False, "interpolation2d": "linear"}
            subject.show_coarse("similarity", found.map, found.step, **style).contrast_limits = limits
            subject.outline("match", None, OUTLINE)
            self.state.gallery = gallery = Gallery(layer, images, region, here, [])
            self.jobs.say(_summary(gallery))
            if self.state.in_collection:
                self._search_collection(search, gallery)

        self._searched = layer
        self.jobs.run("find", work, receive, "Describing the region")

    @command
    def show_hit(self, hit: Hit) -> None:
        """Go to a match, in its own image, and outline it."""
        gallery = self.state.gallery
        assert gallery is not None
        self.jobs.drop("open")
        if any(hit is other for other in gallery.elsewhere):
            self._collection.open(gallery.images, hit.name, lambda: self._go_to(hit))
        else:
            self._subject.return_to(gallery.image)
            self._go_to(hit)

    def _region(self) -> layers.Labels | layers.Shapes:
        """The chosen region, or else the layer that the user is drawing in."""
        active = self._viewer.layers.selection.active
        if self._subject.region is not None:
            return self._subject.region
        if active not in self._subject.regions:
            raise InputError("There is no region; draw one in a Shapes or Labels layer, and choose it as the Region.")
        return active

    def _search_collection(self, search: RegionSearch, gallery: Gallery) -> None:
        own = gallery.image, layer_path(gallery.image)

        def best_of(open_one: Opener, progress: Progress) -> list[Match]:
            image, mask = open_one()
            return search.search_in(image, _FROM_ONE_FILE, progress, mask).matches

        def work(images: Collection, progress: Progress) -> tuple[Gallery, Run[list[Match]]]:
            best: list[tuple[str, Match]] = []

            def keep_best(name: str, matches: list[Match]) -> list[Match]:
                """Only these keep their pictures, however long the collection is."""
                best.extend((name, match) for match in matches)
                best[:] = sorted(best, key=lambda found: -found[1].similarity)[:MATCHES]
                return []

            run = run_each(best_of, images.openers(but=own), progress, commit=keep_best)
            return Gallery(gallery.image, images, gallery.region, gallery.here, _hits(search, best)), run

        def receive(answer: tuple[Gallery, Run[list[Match]]]) -> None:
            self.state.gallery, run = answer
            self.jobs.say(_summary(self.state.gallery) + skipped(run))

        self._collection.run("find", gallery.images, work, receive, "Searching the collection")

    def _go_to(self, hit: Hit) -> None:
        viewer, layer = self._viewer, self._subject.chosen()
        self._subject.hide_other_images()
        self._subject.outline("match", hit.box, OUTLINE)
        look_at(viewer, layer, [*pixel_at(viewer, layer)[:-2], *((span.start + span.stop - 1) / 2 for span in hit.box)])
        steps = np.abs(layer.scale / units_per_world(viewer, layer))[-2:]
        extent = max(step * (span.stop - span.start) for step, span in zip(steps, hit.box, strict=True))
        viewer.scene.camera.zoom = _SHARE_OF_CANVAS * min(viewer.canvas.size) / extent
        self.jobs.say(f"{place_of(hit)} has similarity {hit.similarity:.2f}.")

    def _outdate(self, image: layers.Image, has_new_pixels: bool) -> None:
        if not has_new_pixels:  # the user is drawing the next region
            return
        self._subject.blank("similarity", of=image)
        if image is self._searched:
            self.jobs.drop("find")
        if self.state.gallery is not None and image is self.state.gallery.image:
            self.state.gallery = None


def place_of(hit: Hit) -> str:
    return f"{hit.name} at x {hit.box[1].start}, y {hit.box[0].start}"


def _hits(search: RegionSearch, found: list[tuple[str, Match]]) -> list[Hit]:
    pictures = thumbnails([match.picture for _, match in found], search.picture)
    return [Hit(name, match.box, match.similarity, own) for (name, match), own in zip(found, pictures, strict=True)]


def _summary(gallery: Gallery) -> str:
    counts = ((gallery.here, gallery.region.name), (gallery.elsewhere, gallery.images.title))
    places = " and ".join(f"{len(hits)} in {where}" for hits, where in counts if hits)
    return f"Best matches: {places}. Click one to go there." if places else "There is no other place like the region."
