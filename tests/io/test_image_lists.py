import pytest

from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.io._image_lists import find_label_files, read_image_list


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def listed(folder, text, **options):
    (folder / "list.csv").write_text(text, encoding="utf-8")
    return read_image_list(folder / "list.csv", **options)


def test_class_folders(tmp_path):
    paths = touch(tmp_path, "a/1.png", "b/1.png", "b/1_mask.png", ".cache/1.png", "notes/read.me")
    images = read_image_list(tmp_path)
    assert (images.paths, images.names, images.labels) == (paths[:2], ["a/1.png", "b/1.png"], ["a", "b"])


def test_a_folder_with_images_of_its_own_has_no_classes(tmp_path):
    touch(tmp_path, "1.png", "results/1_heat.tif")
    images = read_image_list(tmp_path)
    assert (images.names, images.labels) == (["1.png"], None)


def test_a_table_names_files_from_its_own_folder(tmp_path):
    first, second, third, mask = touch(tmp_path, "a/1.png", "2.png", "e\u0301.png", "m.png")
    images = listed(tmp_path, f"File;Label;Patient ID;Mask\na\\1.png;x;01;m.png\n{second};y;2\né.png;y;2\n")
    assert all(found.samefile(path) for found, path in zip(images.paths, [first, second, third], strict=True))
    assert (images.labels, images.patients, images.masks) == (["x", "y", "y"], ["01", "2", "2"], [mask, None, None])


@pytest.mark.parametrize(
    ("row", "message"),
    [("3.png,x", "no file '3.png'"), ("./1.png,x", "also on line 2"), ("2.png,", "empty"), ("2.png,X", "spell")],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    touch(tmp_path, "1.png", "2.png")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        listed(tmp_path, f"image,class\n1.png,x\n{row}")


def test_an_incomplete_list_on_request(tmp_path):
    assert listed(tmp_path, "image,class\n1.png,x\n2.png,", complete=False).labels == ["x", ""]


def test_one_label_file_never_serves_two_images(tmp_path):
    touch(tmp_path, "images/a/1.png", "images/b/1.png", "flat/1_mask.png")
    masks = touch(tmp_path, "masks/a/1_mask.png", "masks/b/1.png")
    images = read_image_list(tmp_path / "images")
    assert find_label_files(images, tmp_path / "masks", "mask") == masks
    with pytest.raises(InputError, match="could belong to"):
        find_label_files(images, tmp_path / "flat", "mask")


@pytest.mark.parametrize("file", ["1.tif", "1.nii.gz", "1.nrrd", "1.ome.zarr/.zattrs"])
def test_class_folders_and_tables_take_every_format(tmp_path, file):
    touch(tmp_path, f"a/{file}", f"b/{file}")
    names = [f"{label}/{file.partition('/')[0]}" for label in "ab"]
    images = read_image_list(tmp_path)
    assert (images.names, images.labels) == (names, ["a", "b"])
    assert listed(tmp_path, "\n".join(["image", *names])).paths == images.paths


def test_studies_are_images_and_not_classes(tmp_path):
    touch(tmp_path, "a/ct.nii.gz", "a/pet.nii.gz", "b/ct.nrrd", "b/suv.nrrd", "masks/a.nii.gz")
    images = read_image_list(tmp_path)
    assert (images.names, images.labels) == (["a", "b"], None)


def test_what_lies_beside_class_folders_is_named(tmp_path):
    touch(tmp_path, "a/1.png", "b/1.png", "c/1.webp", "notes.doc")
    assert [path.name for path in read_image_list(tmp_path).skipped] == ["c", "notes.doc"]
