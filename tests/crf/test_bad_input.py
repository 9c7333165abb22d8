"""Bad input gets one sentence with its cause and cure, and loses nothing."""

import copy
from contextlib import contextmanager

import numpy as np
import pytest
from crf.scenes import disc_model, discs

from napari_superpixel_crf import Image, InputError, Localizer
from napari_superpixel_crf._archive import read_archive, write_archive

SCENE = discs()
IMAGE, STROKES = SCENE.image, SCENE.strokes
COLOUR = Image(SCENE.pixels * [1, 0.8, 0.6], channel_axis=-1)
VOLUME = Image(np.zeros((2, *STROKES.shape)))

BAD_STROKES = {
    "other shape": (STROKES[1:], "shape"),
    "channel axis": (STROKES[..., None], "shape"),
    "negative": (-STROKES.astype(int), "whole numbers"),
    "fractions": (STROKES / 4, "whole numbers"),
    "NaN": (np.where(STROKES, STROKES, np.nan), "whole numbers"),
    "infinite": (np.where(STROKES, STROKES, np.inf), "whole numbers"),
    "too large": (STROKES.astype(int) * 256, "0 to 32"),
    "boolean": (STROKES > 0, "type"),
    "text": (STROKES.astype(str), "type"),
}
BAD_TRAINING = {
    **{name: (([IMAGE], [strokes]), cause) for name, (strokes, cause) in BAD_STROKES.items()},
    "nothing painted": (([IMAGE], [0 * STROKES]), "paint"),
    "only background": (([IMAGE], [STROKES % 2]), "No object"),
    "only object": (([IMAGE], [STROKES // 2 * 2]), "No background"),
    "object numbers": (([IMAGE], [np.indices(STROKES.shape)[0]]), "instances"),
    "no images": (([], []), "list"),
    "bare image": ((IMAGE, STROKES), "list"),
    "bare array": ((SCENE.pixels[..., 0], STROKES), "list"),
    "bare strokes": (([IMAGE], STROKES), "list"),
    "no strokes": (([IMAGE], None), "list"),
    "fewer strokes": (([IMAGE, IMAGE], [STROKES]), "as many"),
    "file name": ((["cells.tif"], [STROKES]), "Image"),
    "ambiguous axes": (([COLOUR.data], [STROKES]), "channel_axis"),
    "mixed channels": (([IMAGE, COLOUR], [STROKES, STROKES]), "channel"),
    "mixed dimensions": (([IMAGE, VOLUME], [STROKES, np.stack([STROKES] * 2)]), "3D"),
    "instances of another shape": (([IMAGE], [STROKES], [STROKES[1:]]), "instances"),
    "fewer instances": (([IMAGE], [STROKES], []), "instances"),
}
BAD_PREDICTION = {
    **{name: ((IMAGE, strokes), cause) for name, (strokes, cause) in BAD_STROKES.items()},
    "other channels": ((COLOUR,), "channel"),
    "other dimensions": ((VOLUME,), "3D"),
    "ambiguous axes": ((COLOUR.data,), "channel_axis"),
    "no pixels": ((np.zeros((0, 5)),), "empty"),
    "complex pixels": ((np.zeros((5, 5), complex),), "type"),
}


@contextmanager
def refused(cause):
    with pytest.raises(InputError, match=cause) as caught:
        yield
    message = str(caught.value)
    assert message.endswith(".")
    assert "\n" not in message


@pytest.mark.parametrize(("arguments", "cause"), BAD_TRAINING.values(), ids=BAD_TRAINING)
def test_bad_training_input_leaves_the_model_as_it_was(arguments, cause):
    model = copy.copy(disc_model())
    with refused(cause):
        model.fit(*arguments)
    np.testing.assert_array_equal(model.predict(IMAGE).mask, disc_model().predict(IMAGE).mask)


@pytest.mark.parametrize(("arguments", "cause"), BAD_PREDICTION.values(), ids=BAD_PREDICTION)
def test_bad_prediction_input(arguments, cause):
    with refused(cause):
        disc_model().predict(*arguments)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("preset", "nuclei"), ("object_classes", ()), ("object_classes", (0,)), ("object_classes", (256,)),
        ("object_classes", ("nucleus",)), ("object_classes", (2.5,)), ("object_classes", None),
        ("smooth_weight", -1), ("smooth_weight", np.nan), ("superpixel_size", 2.5), ("superpixels", "watershed"),
        ("smoothness", 1),
    ],
    ids=str,
)  # fmt: skip
def test_bad_settings(name, value):
    with refused(name.replace("_", ".")):
        Localizer(**{name: value})


def test_an_untrained_model(tmp_path):
    with refused("not trained"):
        Localizer().predict(IMAGE)
    with refused("not trained"):
        Localizer().save(tmp_path / "model.spcrf")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def path(tmp_path):
    disc_model().save(tmp_path / "model.spcrf")
    return tmp_path / "model.spcrf"


def test_a_missing_file_and_a_folder(tmp_path):
    with refused("absent"):
        Localizer.load(tmp_path / "absent.spcrf")
    with refused(tmp_path.name):
        Localizer.load(tmp_path)
    with refused(tmp_path.name):
        disc_model().save(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"text",
        lambda data: data[:-200],
        lambda data: data[:60] + bytes(200) + data[260:],
    ],
    ids=["empty", "text", "cut short", "overwritten"],
)
def test_a_damaged_file(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with refused(path.name):
        Localizer.load(path)


@pytest.mark.parametrize(("kind", "version", "cause"), [("dictionary", 1, "dictionary"), ("model", 999, "newer")])
def test_a_file_of_another_kind_or_release(path, kind, version, cause):
    write_archive(path, kind, version, {})
    with refused(cause):
        Localizer.load(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content.pop("model"),
        lambda content: content["model"]["experts"][0].pop("svm"),
        lambda content: content["settings"].update(smooth_weight="high"),
        lambda content: content["model"]["experts"][0]["svm"].update(weights=np.zeros((2, 2), np.float32)),
    ],
    ids=["no model", "no classifier", "bad setting", "array of another shape"],
)
def test_a_file_whose_content_is_no_model(path, damage):
    content = read_archive(path, "model", 5)
    damage(content)
    write_archive(path, "model", 5, content)
    with refused(path.name):
        Localizer.load(path).predict(IMAGE)
