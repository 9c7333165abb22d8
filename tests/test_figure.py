import numpy as np
import pytest
from crf.scenes import balls, disc_model, discs

from napari_superpixel_crf import InputError
from napari_superpixel_crf.comparison import compare
from napari_superpixel_crf.figure import draw_figure, save_figure


@pytest.fixture(scope="module")
def comparison():
    return compare(disc_model(), discs(1).image, truth=balls(1), variants=())


@pytest.mark.parametrize(("ending", "magic"), [(".PNG", b"\x89PNG"), (".pdf", b"%PDF"), (".svg", b"<?xml")])
def test_each_format_takes_a_name_that_is_no_valid_formula(comparison, tmp_path, ending, magic):
    save_figure(comparison, path := tmp_path / f"figure{ending}", title=r"$\nonsense{$ <b>&")
    assert path.read_bytes().startswith(magic) and list(tmp_path.iterdir()) == [path]


def test_the_figure_holds_the_scores_and_the_verdict(comparison):
    figure = draw_figure(comparison)
    assert [axes.get_title().split(":")[0] for axes in figure.axes] == [
        "L+S",
        "full",
        "full against L+S",
        "ground truth",
    ]
    assert f"pixel accuracy {100 * comparison.scores.pixels['full'].accuracy:.1f} %" in figure.axes[1].get_title()
    assert comparison.verdict in figure.get_supxlabel().replace("\n", " ")


def test_errors_take_the_place_of_the_difference(comparison):
    axes = draw_figure(comparison, errors=True).axes[2]
    assert np.array_equal(axes.images[1].get_array()[..., 3] > 0, comparison.errors > 0)
    assert axes.get_title() == "errors against the truth" and len(axes.get_legend().get_texts()) == 7


def test_a_volume_shows_the_chosen_slice():
    scene = discs(radius=5, grid=(1, 2, 2))
    comparison = compare(scene.fit(), scene.image)
    figure = draw_figure(comparison, plane=9)
    assert np.array_equal(figure.axes[0].images[1].get_array()[..., 3] > 0, comparison.results["L+S"].mask[9])
    assert "Slice 9" in figure.get_supxlabel()
    with pytest.raises(InputError, match="no slice 20"):
        draw_figure(comparison, plane=20)


def test_an_unknown_format_writes_nothing(comparison, tmp_path):
    with pytest.raises(InputError, match="end the name with"):
        save_figure(comparison, tmp_path / "figure.doc")
    assert not list(tmp_path.iterdir())
