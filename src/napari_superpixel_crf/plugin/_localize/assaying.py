"""Setting the assay in the dock, with no Qt: filters, kinds, links and the ring."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari import layers

from ...crf.assayed import name_objects
from ...errors import InputError
from ...objects._relations import relation_names
from ...objects.assay import MAX_KINDS, Assay, Filter, Link, Ring
from ...objects.measure import column_units
from .._jobs import command
from .._results import label_colours
from .live import LiveLoop
from .measurement import Measurement

_ROLE = "kinds"
_COLOURS = ("#ff3b30", "#2f6bff", "#ffd60a", "#d63bff", "#00d5d5", "#ff8c1a", "#ffffff", "#8ce632")
_OPACITIES = ("d0", "ff")  # of a classified object, and of a named one


def kind_colour(place: int) -> str:
    """That of the kind at this place in `Assay.kinds`."""
    return _COLOURS[place % len(_COLOURS)]


class AssayTools:
    """`measured` gives the table on show, and `changing` is told that a new one is awaited."""

    def __init__(self, loop: LiveLoop, measured: Callable[[], Measurement], changing: Callable[[], object]) -> None:
        self._loop = loop
        self._measured = measured
        self._changing = changing
        self._layer: layers.Layer | None = None
        self.jobs = loop.jobs

    @property
    def current(self) -> Assay:
        return self._loop.options.assay

    def filter_on(self, column: str, object_class: int | None = None) -> Filter | None:
        own = (rule for rule in self.current.filters if (rule.column, rule.object_class) == (column, object_class))
        return next(own, None)

    @command
    def set_filter(self, column: str, low: float | None, high: float | None, object_class: int | None = None) -> None:
        """Keep this range of a column, in the image's units. With both ends open there is no filter on it."""
        old = self.filter_on(column, object_class)
        filters = [rule for rule in self.current.filters if rule is not old]
        if low is not None or high is not None:
            unit = column_units(self._measured().outcome.image).get(column, "")
            filters.append(Filter(column=column, low=low, high=high, unit=unit, object_class=object_class))
        self._change(filters=filters)

    @command
    def name(self, kind: str | None, ids: Sequence[int]) -> None:
        """Make these objects examples of a kind, or with None take back their names."""
        if not ids:
            raise InputError('No object is selected; press "Pick in image" and click some, or click rows of the table.')
        self._name(kind, tuple(ids), self._measured())

    @command
    def forget_kind(self, kind: str) -> None:
        """Take back this name in every image."""
        self._change(examples=[example for example in self.current.examples if example.kind != kind])

    @command
    def link(self, child: int, parent: int | None) -> None:
        """Say which class holds the objects of another, or with None that none does."""
        links = [link for link in self.current.links if link.child != child]
        self._change_relations(links=links if parent is None else [*links, Link(child=child, parent=parent)])

    @command
    def set_ring(self, width: float) -> None:
        """In the image's unit of length, or in pixels if it has none. 0 is no ring."""
        image = self._measured().outcome.image
        unit = image.spacing_unit if image.spacing_mm else None
        self._change_relations(ring=Ring(width=width, unit=unit) if width else None)

    def show_kinds(self, measured: Measurement | None) -> None:
        """The layer is made when an object is first named."""
        picture = measured.kind_picture if measured else None
        if picture is not None and self._loop.entry is not None:
            shades = [kind_colour(place) + opacity for place in range(MAX_KINDS) for opacity in _OPACITIES]
            colours = label_colours(dict(enumerate(shades, 1)))
            self._layer = self._loop.entry.layers.show(_ROLE, picture, colormap=colours, opacity=1.0)
        elif self._layer is not None:
            self._layer.data = np.zeros_like(self._layer.data)
            self._layer = None

    def _name(self, kind: str | None, ids: tuple[int, ...], measured: Measurement) -> None:
        before = self.current
        outcome = measured.outcome

        def receive(named: Assay) -> None:
            if self.current is before:
                self._change(examples=named.examples)
            else:  # another change came first, and must not be lost
                self._name(kind, ids, measured)

        lane = ("name", measured, ids)
        self.jobs.run(lane, lambda _: name_objects(before, kind, ids, outcome.image, outcome.shown), receive)

    def _change_relations(self, **changes: Any) -> None:
        """A filter goes with its column."""
        image = self._measured().outcome.image
        gone = set(relation_names(self.current, image)) - set(relation_names(self.current.changed(**changes), image))
        self._change(filters=[rule for rule in self.current.filters if rule.column not in gone], **changes)

    def _change(self, **changes: Any) -> None:
        if (assay := self.current.changed(**changes)) != self.current:
            self._changing()
            self._loop.choose(assay=assay)
