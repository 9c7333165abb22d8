import pytest

from napari_superpixel_crf import InputError
from napari_superpixel_crf.crf.result import VARIANTS
from napari_superpixel_crf.io._folders import find_images, list_folder, pair_with_labels


def make(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).touch()
    return folder


def paired(images, labels, kind):
    return {a.name: b.name for a, b in pair_with_labels(find_images(images), labels, kind).items()}


def test_only_images_are_found(tmp_path):
    make(tmp_path, "b é.TIF", "a.ome.tif", "a_mask.png", "._a.tif", "notes.txt", "face_mask.jpg")
    (tmp_path / "folder.tif").mkdir()
    assert [path.name for path in find_images(tmp_path)] == ["a.ome.tif", "b é.TIF", "face_mask.jpg"]


def test_labels_pair_by_stem(tmp_path):
    images = make(tmp_path / "images", "a.ome.tif", "a1.tif", "b.v2.png", "c.png")
    labels = make(tmp_path / "labels", "a.png", "a1_mask.tif", "b.v2_labels.tif", "d.png")
    assert paired(images, labels, "mask") == {
        "a.ome.tif": "a.png",
        "a1.tif": "a1_mask.tif",
        "b.v2.png": "b.v2_labels.tif",
    }
    assert paired(images / "c.png", labels / "d.png", "mask") == {"c.png": "d.png"}


@pytest.mark.parametrize(("kind", "ending"), [("strokes", "strokes"), ("mask", "mask"), ("instances", "objects")])
def test_in_one_folder_the_kind_picks_the_file(tmp_path, kind, ending):
    make(tmp_path, "a.tif", "a_strokes.tif", "a_mask.tif", "a_objects.tif", "b.tif")
    assert paired(tmp_path, tmp_path, kind) == {"a.tif": f"a_{ending}.tif"}


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (["a.tif", "A.png"], ["a.tif"], "rename one"),
        (["a.tif"], ["a.tif", "a.png"], "move one away"),
        (["a.tif"], ["b.tif"], "a_mask.tif"),
        (["a.txt"], ["a.tif"], "holds no"),
    ],
)
def test_folders_that_do_not_pair_are_refused(tmp_path, images, labels, message):
    with pytest.raises(InputError, match=message):
        paired(make(tmp_path / "images", *images), make(tmp_path / "labels", *labels), "mask")


def test_an_untidy_folder_pairs_whatever_the_case_and_the_form_of_accents(tmp_path):
    images = make(tmp_path / "i", "Noyau e\u0301 1.TIF", "b.PNG", "B_MASK.png", "._b.PNG", ".DS_Store", "Thumbs.db")
    labels = make(tmp_path / "l", "noyau \u00e9 1_Mask.png", "b_masks.TIFF", "._b_mask.tif")
    make(images / "c.ome.zarr", "zarr.json")
    make(labels / "c_mask.ome.zarr", "zarr.json")
    pairs = pair_with_labels(find_images(images), labels, "mask")
    assert len(find_images(images)) == 3 and find_images(images / "c.ome.zarr") == [images / "c.ome.zarr"]
    assert {image.name: label.name for image, label in pairs.items()} == {
        "Noyau e\u0301 1.TIF": "noyau \u00e9 1_Mask.png",
        "b.PNG": "b_masks.TIFF",
        "c.ome.zarr": "c_mask.ome.zarr",
    }


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "full"])
def test_a_mask_named_after_its_variant_is_no_image(tmp_path, variant):
    for name in ("a.tif", f"a_{variant}_mask.tif"):
        (tmp_path / name).touch()
    assert list_folder(tmp_path).images == [tmp_path / "a.tif"]
