import numpy as np
import pytest
import tifffile

from napari_superpixel_crf.batch._spcm import map_paths
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.io._image_lists import find_label_files, read_image_list

PAIRS = [0, 0, 1, 1, 2, 2, 3, 3]


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def table(folder, columns, names=None, **options):
    """Eight images, of which the first four are one class."""
    names = names or [f"{n}.png" for n in range(8)]
    touch(folder, names)
    columns = {"image": names, "class": "aaaabbbb", **columns}
    lines = [columns, *zip(*columns.values(), strict=True)]
    (folder / "list.csv").write_text("\n".join(";".join(map(str, line)) for line in lines))
    return read_image_list(folder / "list.csv", **options).patients


def numbered(groups):
    return [list(dict.fromkeys(groups)).index(name) for name in groups]


@pytest.mark.parametrize("unit", ["patient", "case", "subject", "donor", "animal", "slide", "specimen"])
def test_the_usual_headings_name_groups(tmp_path, unit):
    for heading in (unit, f"{unit}_id", f"{unit.title()}ID", f"{unit.upper()} No.", f"{unit}-number", f"{unit} #"):
        groups = table(tmp_path, {heading: PAIRS})
        assert numbered(groups) == PAIRS
        assert groups.split.label == f"by {unit}" and repr(heading) in groups.split.summary


def test_other_columns_are_used_only_on_request(tmp_path):
    columns = {"patient_age": PAIRS, "Tier-Nr": PAIRS}
    assert table(tmp_path, columns) is None
    assert numbered(table(tmp_path, {**columns, "slide": range(8)}, patient_column="tier nr")) == PAIRS
    for absent in ("donor", "class", ""):
        with pytest.raises(InputError, match=f"no column '{absent}'"):
            table(tmp_path, columns, patient_column=absent)
    with pytest.raises(InputError, match="no table"):
        read_image_list(tmp_path, patient_column="donor")


@pytest.mark.parametrize(
    ("columns", "unit"),
    [
        ({"slide_id": range(8), "case_id": PAIRS}, "case"),
        ({"patient": range(8), "slide": PAIRS}, "slide"),  # a tissue microarray
        ({"patient_id": PAIRS, "patient_name": PAIRS}, "patient"),
        ({"patient": "ppqqrstu", "slide": ["", "", "", "", "v", "v", "w", "w"]}, "patient"),
    ],
)
def test_the_coarsest_grouping_holds(tmp_path, columns, unit):
    groups = table(tmp_path, columns)
    assert (numbered(groups), groups.split.label) == (PAIRS, f"by {unit}")


@pytest.mark.parametrize("other", [{"slide": [1, 2] * 4}, {"case": "yyyynnnn"}])
def test_a_column_that_links_a_whole_class_is_passed_over_aloud(tmp_path, other):
    groups = table(tmp_path, {**other, "patient": PAIRS})
    assert numbered(groups) == PAIRS
    assert f"Warning: Grouping by the column {next(iter(other))!r}" in groups.split.summary


@pytest.mark.parametrize(("last", "message"), [("", "case_id cell is empty"), ("03", "spell them alike")])
def test_an_unclear_patient_is_refused(tmp_path, last, message):
    with pytest.raises(InputError, match=f"line 9: .*{message}"):
        table(tmp_path, {"case_id": [*PAIRS[:-1], last], "slide": range(8)})


@pytest.mark.parametrize(
    "pattern",
    [
        "s{group}/{n}.png",
        "s{group}/slide{n}/0.png",
        "s{group} [x={n},y=0,w=256,h=256].png",
        "s{group}.svs [d=2.5,x={n},y=0,w=256,h=256].png",
        "s{group}_(1.00,{n},0,256,256).png",
        "s{group}_x{n}_y0_class1.png",
        "s{group}_tile_{n}.png",
        "s{group}-slice{n}.png",
        "patient_00{group}_node_{n}.png",
        "TCGA-A1-000{group}-01Z-00-DX{n}.png",
    ],
)
def test_paths_name_groups_in_class_folders_and_in_tables(tmp_path, pattern):
    names = [f"set/{'ab'[n // 4]}/" + pattern.format(group=group, n=n) for n, group in enumerate(PAIRS)]
    assert numbered(table(tmp_path, {}, names)) == PAIRS
    listed = read_image_list(tmp_path / "set")
    assert (listed.labels, numbered(listed.patients)) == (list("aaaabbbb"), PAIRS)
    assert "Warning" not in listed.patients.split.summary


def test_a_slide_in_two_classes_is_one_group_with_its_own_maps_and_masks(tmp_path):
    names = [f"{label}/{slide}/0.png" for label in "ab" for slide in "st"]
    touch(tmp_path / "set", [*names, "a/notes.doc"])
    touch(tmp_path / "masks", names)
    listed = read_image_list(tmp_path / "set")
    assert (listed.names, numbered(listed.patients)) == (names, [0, 1, 0, 1])
    assert [path.name for path in listed.skipped] == ["notes.doc"]
    assert map_paths(listed, tmp_path, "x.png") == [tmp_path / name.replace(".", "_x.") for name in names]
    assert find_label_files(listed, tmp_path / "masks", "mask") == [tmp_path / "masks" / name for name in names]


def test_the_scenes_of_a_file_are_one_group(tmp_path):
    for name in ("a/1", "a/2", "b/1", "b/2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with tifffile.TiffWriter(tmp_path / f"{name}.ome.tif") as file:
            for _ in range(2):
                file.write(np.zeros((16, 16), np.uint8))
    groups = read_image_list(tmp_path).patients
    assert (numbered(groups), groups.split.label) == (PAIRS, "by file")


def test_what_cannot_be_grouped_is_warned_of(tmp_path):
    assert table(tmp_path, {}, [f"{'ab'[n // 4]}/image_{n}.png" for n in range(8)]) is None
    some = table(tmp_path, {}, [f"s{n // 2}_tile{n}.png" if n < 6 else f"{n}.png" for n in range(8)])
    assert numbered(some) == [0, 0, 1, 1, 2, 2, 3, 4] and "2 image(s) have no known slide" in some.split.summary
    one_each = table(tmp_path, {}, [f"s{n // 4}_tile{n}.png" for n in range(8)])
    assert len(set(one_each)) == 8 and one_each.split.summary.startswith("Warning: split by image")
