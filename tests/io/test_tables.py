import csv

import numpy as np
import pytest

from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.io._tables import check_one_spelling, read_rows, write_table


def written_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_tables_share_one_header(tmp_path):
    first = {"id": np.array([1, 2]), "area": np.array([-0.1 - 0.2, np.nan])}
    write_table(tmp_path / "a.csv", first, {"id": []}, {"id": [1], "name": ['µ, "x"\ny']})
    expected = [["id", "area", "name"], ["1", "-0.3", ""], ["2", "", ""], ["1", "", 'µ, "x"\ny']]
    assert written_rows(tmp_path / "a.csv") == expected


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1"])
def test_formulas_stay_text(tmp_path, text):
    write_table(tmp_path / "a.csv", {text: [text]})
    assert written_rows(tmp_path / "a.csv") == [[f"'{text}"]] * 2


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_rows(tmp_path / "t.csv", {"image": ["file name"], "class": ["label"]}, ["image"])

    return read


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('image,class\n"a, b",x\nc,é', [2, 3]),
        ("\ufeffimage;class\r\na, b;x\r\nc;é\r\n", [2, 3]),
        ("image\tclass\ra, b\tx\rc\te\u0301\r", [2, 3]),
        ("sep=;\nImage;;\nStudy, 2020;;\n;;\n;LABEL ; File_Name\n\n;x; a, b \n;;\n;é;c;;\n", [7, 9]),
        ('"image", "class", note\n"a, b", "x","two\nlines"\nimage,class,note\nc,é', [2, 5]),
    ],
)
def test_spreadsheet_forms_give_the_same_rows(read, text, lines):
    rows = read(text)
    assert [row.cells for row in rows] == [{"image": "a, b", "class": "x"}, {"image": "c", "class": "é"}]
    assert [row.line for row in rows] == lines


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_any_text_survives_a_csv_writer(tmp_path, delimiter):
    rng = np.random.default_rng(0)
    cells = [[f"a{''.join(rng.choice(list(',;|é =' + chr(34)), 5))}z" for _ in range(2)] for _ in range(50)]
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["a", "b"], *cells])
    rows = read_rows(tmp_path / "t.csv", {"a": [], "b": []}, ["a"])
    assert [list(row.cells.values()) for row in rows] == cells


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("a.png,x\n", "no header row"),
        ("\nimage,class\n", "line 2: there are no rows"),
        ("image,class,label\na,b,c", "line 1: both 'class' and 'label'"),
        ("image,class\na,x\nb, c,x", "line 3: there are more cells"),
        ('image,class\na,"x\nb,y\n', "line 2: the class cell runs over"),
        ("image,class\na,x\0", "line 2: .* control character"),
        ("image,class\na,x\nb,é".encode("cp1252"), "line 3: .*CSV UTF-8"),
        ("image,class\na,x".encode("utf-16"), "line 1: .*CSV UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_by_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("pair", [("x", "X"), ("x", "x."), ("7", "007"), ("7", "7.0"), ("1004", "1,004")])
def test_two_spellings_are_refused(read, pair):
    with pytest.raises(InputError, match=r"line 3: .* on line 2"):
        check_one_spelling(read("image;class\na;{}\nb;{}".format(*pair)), "class")


def test_different_values_are_not_spellings(read):
    rows = read("image;class\n" + "".join(f"a;{value}\n" for value in ["1.2", "12", "120", "HER2+", "HER2-", "12"]))
    assert check_one_spelling(rows, "class") is None
