"""Which channels a model reads, and how it finds them in another image."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import InputError
from ..image import Image, check_kind


@dataclass(frozen=True)
class Channels:
    """The `units` and `names` of all channels in training, and the numbers of those that were `chosen`.

    `names` is empty if they had none. Of the chosen, those that held only noise are not `used`.
    """

    units: tuple[str, ...]
    names: tuple[str, ...]
    chosen: tuple[int, ...]
    used: tuple[int, ...]

    def __post_init__(self) -> None:
        in_range = set(self.used) <= set(self.chosen) <= set(range(len(self.units)))
        if not self.used or not in_range or len(self.names) not in (0, len(self.units)):
            raise ValueError("The channels do not fit each other.")

    @classmethod
    def of(cls, image: Image, wanted: Sequence[int | str]) -> "Channels":
        """All channels of a training image, or the `wanted` names and numbers."""
        names = image.channel_names or ()
        chosen = tuple(dict.fromkeys(_number(item, names, image.n_channels) for item in wanted))
        chosen = chosen or tuple(range(image.n_channels))
        return cls(image.units, names, chosen, chosen)

    def find(self, image: Image, ndim: int, subject: str, name: str) -> tuple[int, ...]:
        """The numbers of the used channels in an image: by name if both have names, and otherwise by place.

        `subject` starts the sentence of an error, and `name` is the image's.
        """
        own = image.channel_names or ()
        if self.names and own and own != self.names:
            needed = [self.names[number] for number in self.chosen]
            if any(own.count(item) != 1 or self.names.count(item) != 1 for item in needed):
                raise InputError(
                    f"{subject} the channels {', '.join(needed)}, but {name} has {', '.join(own)}; "
                    "use images with the same channel names, or rename the channels."
                )
            places = [own.index(item) for item in needed]
        elif image.n_channels == len(self.chosen) < len(self.units):
            places = list(range(image.n_channels))
        else:
            check_kind(
                image, ndim, tuple(unit * (n in self.chosen) for n, unit in enumerate(self.units)), subject, name
            )
            places = list(self.chosen)
        corner = image.data[(slice(1),) * image.ndim][..., places]
        picked = Image(corner, -1, channel_units=[image.units[place] for place in places])
        check_kind(picked, ndim, tuple(self.units[number] for number in self.chosen), subject, name)
        return tuple(places[self.chosen.index(number)] for number in self.used)


def _number(item: int | str, names: tuple[str, ...], count: int) -> int:
    if isinstance(item, str) and names.count(item) == 1:
        return names.index(item)
    if str(item).isdecimal() and int(item) < count:
        return int(item)
    known = f"{', '.join(names)}, or " if names else ""
    raise InputError(f"The image has no single channel {item!r}; choose from {known}the numbers 0 to {count - 1}.")
