import csv

import numpy as np
import pytest

from napari_superpixel_crf.io._tables import write_table


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_tables_share_one_header(tmp_path):
    first = {"id": np.array([1, 2]), "area": np.array([-0.1 - 0.2, np.nan])}
    write_table(tmp_path / "a.csv", first, {"id": []}, {"id": [1], "name": ['µ, "x"\ny']})
    expected = [["id", "area", "name"], ["1", "-0.3", ""], ["2", "", ""], ["1", "", 'µ, "x"\ny']]
    assert rows(tmp_path / "a.csv") == expected


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1"])
def test_formulas_stay_text(tmp_path, text):
    write_table(tmp_path / "a.csv", {text: [text]})
    assert rows(tmp_path / "a.csv") == [[f"'{text}"]] * 2
