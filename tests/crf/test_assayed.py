import csv
import json

import numpy as np
import pytest
import tifffile
from assay_scenes import cells, result_of
from skimage.measure import label

from napari_superpixel_crf import Image, InputError, Localizer
from napari_superpixel_crf._archive import read_with_version, write_archive
from napari_superpixel_crf.crf.assayed import assayed, name_objects
from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.io.exports import export, object_table
from napari_superpixel_crf.objects.assay import Assay, Filter, Link, Ring
from napari_superpixel_crf.objects.measure import measurements
from napari_superpixel_crf.project import Project, load_project, save_project
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLE = synthetic_nuclei(0, (96, 112), 12, radius=7)
IMAGE = SAMPLE.image
TRUTH = result_of(SAMPLE.instances.astype(np.int32))
SIZES = np.bincount(TRUTH.objects.ravel())[1:]
MIDDLE = int(np.sort(SIZES)[6])
LARGE = Assay(filters=[Filter(column="area", low=MIDDLE / 4, unit="µm²")])
RECORD = {
    "filters": [{"column": "area", "low": 1.0, "high": 90.0, "unit": "µm²", "object_class": 2}],
    "examples": [{"kind": "a", "object_class": 2, "image": "0", "point": [1, 2], "features": [["log pixels", 5, 1]]}],
    "links": [{"child": 3, "parent": 2}],
    "ring": {"width": 2.0, "unit": "µm"},
}


def ids_in(result):
    return np.unique(result.objects)[1:].tolist()


def nuclei(seed):
    image, classes = cells(seed)
    return image, result_of(label(classes == 3).astype(np.int32))


def test_a_filtered_object_leaves_every_array_unless_it_is_locked():
    smallest = int(SIZES.argmin()) + 1
    result = assayed(TRUTH, IMAGE, LARGE, [smallest])
    assert ids_in(result) == sorted([smallest, *np.flatnonzero(SIZES >= MIDDLE) + 1])
    assert np.array_equal(result.classes == 2, result.mask) and np.array_equal(result.probability > 0, result.mask)
    assert assayed(TRUTH, IMAGE, Assay()) is TRUTH


def test_every_column_of_numbers_filters_as_the_table_shows_it():
    pixels = np.stack([IMAGE.data[..., 0], IMAGE.data[::-1, :, 0]], -1)
    image = Image(pixels, -1, channel_units=("", "SUV"))
    table = measurements(TRUTH.objects, image)
    for name in ("pixels", "circularity", "minor_axis", "x", "touches_edge", "std_channel_1", "suv_max"):
        high = float(np.median(table[name]))
        rule = Filter(column=name, high=high, unit="px" * (name in ("minor_axis", "x")))
        result = assayed(TRUTH, image, Assay(filters=[rule]))
        assert ids_in(result) == table["id"][table[name] <= high].tolist(), name


def test_a_filter_is_converted_between_lengths_and_refused_on_pixels():
    expected = ids_in(assayed(TRUTH, IMAGE, LARGE))
    assert ids_in(assayed(TRUTH, IMAGE.with_pixel_size(PixelSize((500, 500), "nm")), LARGE)) == expected
    in_ascii = Assay(filters=[Filter(column="area", low=MIDDLE / 4, unit="um^2")])
    assert ids_in(assayed(TRUTH, IMAGE, in_ascii)) == expected
    with pytest.raises(InputError, match="in µm², but this image has it in px²"):
        assayed(TRUTH, Image(IMAGE.data, -1), LARGE)
    for unit in ("", "px²", "µm"):
        with pytest.raises(InputError, match="has it in µm²"):
            assayed(TRUTH, IMAGE, Assay(filters=[Filter(column="area", low=1, unit=unit)]))
    with pytest.raises(InputError, match="no measurement 'mean_dab'"):
        assayed(TRUTH, IMAGE, Assay(filters=[Filter(column="mean_dab", low=1)]))


def test_examples_add_up_over_images_keep_their_names_and_are_taken_back():
    first, second, third = map(nuclei, range(3))
    assay = name_objects(Assay(), "dim", [1, 3], *first)

    def kinds(image, result):
        return object_table(image, assayed(result, image, assay))["kind"].tolist()

    assert kinds(*first) == ["dim", "", "dim"] + [""] * 9
    assay = name_objects(assay, "bright", [2, 4], *second)
    assert kinds(*third) == ["dim", "bright"] * 6
    assay = name_objects(assay, "bright", [5], *first)  # against the evidence
    assert kinds(*first)[:5:2] == ["dim", "dim", "bright"]
    assay = name_objects(assay, None, [5, 2], *first)
    assert len(assay.examples) == 4 and kinds(*first) == ["dim", "bright"] * 6
    with pytest.raises(InputError, match="channel_1, which this image lacks"):
        kinds(Image(first[0].data, -1, channel_names=["GFP"]), first[1])
    for kind, ids in ((" ", [1]), ("dim", [99]), ("dim", [0])):
        with pytest.raises(InputError):
            name_objects(assay, kind, ids, *first)


def test_kinds_by_size_hold_at_another_magnification():
    image, classes = cells()
    objects = (classes > 1) * np.kron(np.arange(1, 13).reshape(3, 4), np.ones((48, 48), np.int32))
    coarse = Image(np.sign(objects), spacing=(1, 1), spacing_unit="µm")
    assay = name_objects(Assay(), "small", [1, 4], coarse, result_of(objects))
    assay = name_objects(assay, "large", [2, 3], coarse, result_of(objects))
    doubled = objects.repeat(2, 0).repeat(2, 1)
    image = Image(np.sign(doubled), spacing=(500, 500), spacing_unit="nm")
    table = object_table(image, assayed(result_of(doubled), image, assay))
    assert table["kind"].tolist() == ["small", "large", "large"] * 4


def test_exports_have_kinds_as_text_and_the_class_map(tmp_path):
    image, result = nuclei(0)
    result = assayed(result, image, name_objects(Assay(), "=1+1", [1], image, result))
    for kind in ("table", "geojson", "classes"):
        export(kind, tmp_path / f"{kind}.tif", image, result)
    assert next(csv.DictReader((tmp_path / "table.tif").read_text().splitlines()))["kind"] == "'=1+1"
    features = json.loads((tmp_path / "geojson.tif").read_text())["features"]
    assert [own["properties"]["classification"]["name"] for own in features[:2]] == ["Object: =1+1", "Object"]
    assert np.array_equal(tifffile.imread(tmp_path / "classes.tif"), 1 + result.mask)


def test_a_model_and_a_project_keep_the_assay_and_older_releases_refuse_it(tmp_path):
    plain = Localizer().fit([IMAGE], [SAMPLE.strokes])
    found = plain.predict(IMAGE)
    assay = name_objects(LARGE.changed(ring=Ring(width=2)), "first", [1], IMAGE, found)
    plain.with_assay(assay).save(tmp_path / "model")
    content, written = read_with_version(tmp_path / "model", "model", 5)
    assert written == 5
    loaded = Localizer.load(tmp_path / "model")
    assert loaded.assay == assay and not plain.assay
    result = loaded.predict(IMAGE)
    assert ids_in(result) == ids_in(assayed(found, IMAGE, LARGE)) != ids_in(found)
    assert {"kind", "ring_area"} <= set(object_table(IMAGE, result))
    save_project(Project(assay=assay), tmp_path / "project")
    assert load_project(tmp_path / "project").assay == assay
    write_archive(tmp_path / "model", "model", 5, content | {"assay": {"ring": {"width": -1}}})
    with pytest.raises(InputError, match="damaged"):
        Localizer.load(tmp_path / "model")


def test_the_keys_of_a_record_stay():
    assert Assay.from_record(RECORD).to_record() == RECORD
    assert Assay().to_record() == {}


def damaged(node):
    yield from (None, True, "x", "a\0b", [], {}, {"self": 1}, [1, 2], 0, -1, 0.5, 10**30, 1e300, np.nan, np.ones(2))
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        for value in damaged(node[key]):
            other = node.copy()
            other[key] = value
            yield other


def test_a_damaged_record_is_refused_or_works():
    other = RECORD["examples"][0] | {"kind": "b"}
    refused = 0
    for record in damaged(RECORD | {"examples": [*RECORD["examples"], other]}):
        try:
            object_table(IMAGE, assayed(TRUTH, IMAGE, Assay.from_record(record)))
        except InputError:
            refused += 1
    assert refused > 300


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Filter(column="area", low=2, high=1), "swap its ends"),
        (lambda: Filter(column="area", low=np.nan), "filter low"),
        (lambda: Link(child=2, parent=2), "itself"),
        (lambda: Ring(width=2, unit="cats"), "cats"),
        (lambda: Assay(links=[Link(child=2, parent=3), Link(child=2, parent=4)]), "two others"),
    ],
)
def test_bad_values_name_their_cause(make, words):
    with pytest.raises(InputError, match=words):
        make()
