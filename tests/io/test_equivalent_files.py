"""One picture, or one ground truth, means the same in whatever form it is saved."""

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

from napari_superpixel_crf import Image, InputError, Localizer, read_image
from napari_superpixel_crf.crf._prepared import PreparedImage
from napari_superpixel_crf.io.masks import read_annotation
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLE = synthetic_nuclei(shape=(96, 96), n_nuclei=8, radius=7)
VALUES = SAMPLE.image.data[..., 0].astype(float)
GREY = np.round(255 * VALUES / VALUES.max()).astype(np.uint8)
COLOUR = np.dstack([255 - GREY, 240 - GREY // 2, 230 - GREY // 4])


def saved_forms(folder, pixels):
    kind = {"photometric": "rgb" if pixels.ndim == 3 else "minisblack"}
    wide, with_alpha = pixels.astype(np.uint16), np.dstack([pixels, np.full_like(GREY, 255)])
    depths = {"8": pixels, "16": wide * 257, "12": wide * 16, "f32": pixels / np.float32(255), "f64": pixels * 1.0}
    depths |= {"i16": pixels.astype(np.int16), "u32": pixels.astype(np.uint32) << 24, "i64": pixels.astype(np.int64)}
    for name, values in depths.items():
        tifffile.imwrite(folder / f"{name}.tif", values, **kind)
    planes = np.moveaxis(with_alpha, -1, 0)
    tifffile.imwrite(folder / "planar.tif", planes, planarconfig="separate", extrasamples=["unassalpha"], **kind)
    (folder / "16.png").write_bytes(imagecodecs.png_encode(with_alpha.astype(np.uint16) * 257))
    PIL.Image.fromarray(with_alpha).save(folder / "alpha.png")
    colours, indices = np.unique(pixels.reshape(GREY.size, -1), axis=0, return_inverse=True)
    indexed = PIL.Image.fromarray(indices.reshape(GREY.shape).astype(np.uint8))
    indexed.putpalette(np.broadcast_to(colours, (len(colours), 3)).tobytes())
    for name in ("palette.png", "palette.tif"):
        indexed.save(folder / name)
    return {path.name: read_image(path) for path in folder.iterdir()}


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_every_form_trains_the_same_model_and_gives_the_same_mask(tmp_path, pixels):
    images = saved_forms(tmp_path, pixels)
    model = Localizer().fit([images["8.tif"]], [SAMPLE.strokes])
    expected = model.predict(images["8.tif"]).mask
    assert (expected == (SAMPLE.instances > 0)).mean() > 0.9
    for name, image in images.items():
        np.testing.assert_array_equal(model.predict(image).mask, expected, name)
    for name in ("12.tif", "f32.tif"):
        other = Localizer().fit([images[name]], [SAMPLE.strokes])
        np.testing.assert_array_equal(other.predict(images["8.tif"]).mask, expected, name)


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
def test_one_bit(tmp_path, name):
    PIL.Image.fromarray(GREY > 99).save(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name).data[..., 0].view(np.uint8), GREY > 99)


def test_ground_truth_in_every_form(tmp_path):
    ids = SAMPLE.instances
    mask = ids > 0
    white = mask * np.uint8(255)
    masks = {"bit": mask, "01": white // 255, "255": white, "65535": white * np.uint16(257), "float": mask * 1.0}
    for name, values in (masks | {"ids": ids * 70_000, "float ids": ids.astype(np.float32)}).items():
        tifffile.imwrite(tmp_path / f"{name}.tif", values)
    tifffile.imwrite(tmp_path / "planar.tif", np.stack([white] * 3), photometric="rgb")
    PIL.Image.fromarray(white).convert("RGBA").save(tmp_path / "rgba.png")
    indexed = PIL.Image.fromarray(ids.astype(np.uint8))
    indexed.putpalette(np.random.default_rng(0).bytes(768))
    for name in ("palette ids.png", "palette ids.tif"):
        indexed.save(tmp_path / name)
    for path in tmp_path.iterdir():
        truth = read_annotation(path, "instances" if "ids" in path.name else "mask", mask.shape)
        np.testing.assert_array_equal(truth.strokes, mask + 1, path.name)
        if "ids" in path.name:
            np.testing.assert_array_equal(np.unique(truth.instances, return_inverse=True)[1], ids, path.name)


def test_grey_saved_as_rgb_is_grey():
    grey, tripled, colour = Image(GREY), Image(np.dstack([GREY] * 3), -1), Image(COLOUR, -1)
    expected = Localizer().fit([grey], [SAMPLE.strokes]).predict(grey).mask
    model = Localizer().fit([tripled], [SAMPLE.strokes])
    for image in (grey, tripled, PreparedImage(tripled, model.survey(tripled))):
        np.testing.assert_array_equal(model.predict(image).mask, expected)
    assert Localizer().fit([grey, tripled], [SAMPLE.strokes] * 2).predict(tripled).mask.any()
    with pytest.raises(InputError, match="trained on 1 channel"):
        model.predict(colour)
    blank = Image(np.full_like(COLOUR, 255), -1)
    assert not Localizer().fit([colour], [SAMPLE.strokes]).predict(blank).mask.any()
