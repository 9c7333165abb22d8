"""The frames that background threads read, and which of them can train one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._progress import Progress
from ...crf._prepared import Memo, PreparedImage
from ...crf.localizer import Localizer
from ...errors import InputError
from ...image import Image
from ...project import Marks
from ...project._training import check_trains_with

_MOST_NOTES = 2


class Frame(Memo):
    """One 2D or 3D image, which is read and prepared by the first thread that needs it."""

    def __init__(self, name: str, load: Callable[[], Image]) -> None:
        super().__init__()
        self.name = name
        self._load = load

    def image(self) -> Image:
        return self.remember("image", self._load)

    def prepared(self) -> PreparedImage:
        return self.remember("prepared", lambda: Localizer().prepare(self.image()))


@dataclass(frozen=True, eq=False)
class PaintedFrame:
    """A frame with its marks, which never change. Two are equal if they teach the same."""

    frame: Frame
    marks: Marks

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PaintedFrame):
            return False
        return (
            self.frame is other.frame
            and self.marks.strokes is other.marks.strokes
            and self.marks.locks is other.marks.locks
        )


def training_frames(
    frames: Sequence[PaintedFrame], like: Image, like_name: str, progress: Progress, channels: Sequence[object] = ()
) -> tuple[list[PaintedFrame], list[str]]:
    """The painted frames that can train a model for the image `like`, and notes on those that cannot."""
    usable = []
    notes = []
    for painted in frames:
        progress(0.0, "Reading the images")
        name = painted.frame.name
        try:
            image = painted.frame.image()
            if image.shape != painted.marks.strokes.shape:
                raise InputError("its strokes have another shape.")
            check_trains_with(image, name, like, like_name, channels)
            usable.append(painted)
        except InputError as error:
            notes.append(f"Not trained on {name}: {error}")
    return usable, notes[:_MOST_NOTES]
