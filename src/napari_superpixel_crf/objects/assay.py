"""What to make of the objects once they are found: filters, kinds, links and the ring.

The names of the fields are the keys in model and project files, and a test pins them.
"""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError, field_validator, model_validator

from ..errors import InputError
from ..geometry import millimetres
from ..labels import MAX_CLASS

MAX_EXAMPLES = 1000
"""The most objects that may be named."""
MAX_KINDS = 32
"""The most kinds that they may be of."""

_ClassNumber = Annotated[int, Field(ge=1, le=MAX_CLASS)]
_Measured = Annotated[float, Field(ge=-1e100, le=1e100)]  # so that its square is finite


class _Checked(BaseModel, frozen=True, extra="forbid"):
    """Bad values raise an `InputError`."""

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            if isinstance(own := first.get("ctx", {}).get("error"), InputError):
                raise own from None
            place = " ".join([type(self).__name__.lower(), *map(str, first["loc"][:1])])
            raise InputError(f"The {place} is not valid ({first['msg'].lower()}); correct it.") from None


class Filter(_Checked, frozen=True):
    """Keeps the objects whose value in one column lies in a range. An object with no value there is kept.

    Attributes
    ----------
    column
        A column of numbers in the object table, such as ``"area"``.
    low, high
        The ends of the range, which belong to it. None leaves that end open.
    unit
        That of the range, such as ``"µm²"``, ``"px²"`` or ``"OD"``. It is empty for a column that has none.
    object_class
        The number of the only class that is filtered, or None for all.
    """

    column: Annotated[str, Field(min_length=1)]
    low: FiniteFloat | None = None
    high: FiniteFloat | None = None
    unit: str = ""
    object_class: _ClassNumber | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise InputError(f"The range of {self.column} runs from {self.low:g} down to {self.high:g}; swap its ends.")
        return self


class Link(_Checked, frozen=True):
    """Objects of one class belong to the objects of another that hold them.

    Attributes
    ----------
    child, parent
        Class numbers, such as those of nuclei and of cells.
    """

    child: _ClassNumber
    parent: _ClassNumber

    @model_validator(mode="after")
    def _between_two(self) -> Self:
        if self.child == self.parent:
            raise InputError("A class cannot hold itself; link two different classes.")
        return self


class Ring(_Checked, frozen=True):
    """A band of background around each object.

    Attributes
    ----------
    width
        How far it reaches from the object.
    unit
        A unit of length such as ``"µm"``, or None for pixels.
    """

    width: Annotated[FiniteFloat, Field(gt=0, le=1e6)]
    unit: str | None = None

    @field_validator("unit")
    @classmethod
    def _a_length(cls, unit: str | None) -> str | None:
        if unit is not None and not millimetres(unit):
            raise InputError(f"A ring's width cannot be in {unit!r}; give a unit such as µm, or None for pixels.")
        return unit


class Example(_Checked, frozen=True):
    """An object that the user has named. `crf.assayed.name_objects` makes them.

    Attributes
    ----------
    kind
        The name.
    object_class
        The number of its class.
    image
        A fingerprint of its image's pixels.
    point
        The index of its innermost pixel.
    features
        For each measurement: its name, the object's value, and its spread among the objects of that image and class.
    """

    kind: Annotated[str, Field(max_length=100)]
    object_class: _ClassNumber
    image: str
    point: Annotated[tuple[NonNegativeInt, ...], Field(min_length=2, max_length=3)]
    features: tuple[tuple[str, _Measured, _Measured], ...]

    @field_validator("kind")
    @classmethod
    def _readable(cls, kind: str) -> str:
        kind = " ".join(kind.split())
        if not kind or any(letter < " " for letter in kind):
            raise InputError("A kind needs a name in plain text; type one, such as positive.")
        return kind


class Assay(_Checked, frozen=True):
    """How objects are filtered, classified and related. It is saved with a model and with a project.

    It is false if it does nothing.

    Attributes
    ----------
    filters
        An object must pass them all.
    examples
        The named objects, from which the others get their kinds.
    links
        At most one for each child class.
    ring
        The ring to measure around each object, or None.
    """

    filters: tuple[Filter, ...] = ()
    examples: tuple[Example, ...] = ()
    links: tuple[Link, ...] = ()
    ring: Ring | None = None

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if len({link.child for link in self.links}) < len(self.links):
            raise InputError("A class is linked to two others; keep one link for each child class.")
        if len(self.examples) > MAX_EXAMPLES or len(self.kinds) > MAX_KINDS:
            raise InputError(f"At most {MAX_EXAMPLES:,} objects of {MAX_KINDS} kinds can be named; name fewer.")
        return self

    def __bool__(self) -> bool:
        return bool(self.filters or self.examples or self.links or self.ring)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The names, in the order in which they were first given."""
        return tuple(dict.fromkeys(example.kind for example in self.examples))

    def changed(self, **changes: Any) -> "Assay":
        """Copy it with other fields.

        Parameters
        ----------
        **changes
            Such as ``ring=Ring(width=2)``.

        Returns
        -------
        Assay
            The copy.

        Raises
        ------
        InputError
            If a value is not valid.
        """
        return Assay(**dict(self) | changes)

    def to_record(self) -> dict[str, Any]:
        """Turn it into content for a saved file.

        Returns
        -------
        dict
            JSON values. It is empty for an assay that does nothing.
        """
        return self.model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def from_record(cls, record: Any) -> "Assay":
        """Undo `to_record`.

        Parameters
        ----------
        record
            What a file holds.

        Returns
        -------
        Assay
            Equal to the one that was saved.

        Raises
        ------
        InputError
            If the record is damaged.
        """
        try:
            return cls(**record)
        except (TypeError, ValueError):
            raise InputError("The saved filters, kinds or links are damaged; restore the file from a copy.") from None
