"""Training and prediction, in both presets."""

import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from crf.scenes import PRESETS, Scene, ball, balls, disc_model, discs, overlap, render
from scipy import ndimage

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.errors import Cancelled
from napari_superpixel_crf.samples import synthetic_nuclei

both_presets = pytest.mark.parametrize("preset", PRESETS)


def assert_same(result, other):
    for name in ("objects", "classes", "probability"):
        np.testing.assert_array_equal(getattr(result, name), getattr(other, name), name)


@both_presets
@pytest.mark.parametrize("n_channels", [1, 3, 7])
@pytest.mark.parametrize("grid", [(3, 3), (1, 1, 2)], ids=["2D", "3D"])
def test_a_model_finds_new_objects_and_so_does_its_file(preset, grid, n_channels, tmp_path):
    colours = [[50, 60, 200, 20, 90, 10, 70][:n_channels], [150, 120, 90, 20, 140, 60, 30][:n_channels]]
    model, new = discs(0, 9, grid, colours=colours).fit(preset), discs(1, 9, grid, colours=colours)
    result = model.predict(new.image)
    assert overlap(result.mask, new.truth) > 0.8
    assert np.unique(result.objects).tolist() == list(range(np.prod(grid) + 1))
    np.testing.assert_array_equal(result.classes, 1 + result.mask)
    model.save(tmp_path / "model.spcrf")
    loaded = Localizer.load(tmp_path / "model.spcrf")
    assert (loaded.preset, loaded.settings) == (preset, model.settings)
    assert_same(loaded.predict(new.image), result)


@both_presets
def test_a_model_file_holds_only_json_and_numbers(preset, tmp_path):
    disc_model(preset).save(tmp_path / "model.spcrf")
    with zipfile.ZipFile(tmp_path / "model.spcrf") as archive:
        assert "sklearn" not in json.dumps(json.loads(archive.read("content.json")))
        for name in set(archive.namelist()) - {"content.json"}:
            assert np.load(io.BytesIO(archive.read(name)), allow_pickle=False).dtype.kind in "buif"


_DIGESTS = """
import hashlib
from napari_superpixel_crf import Localizer
from napari_superpixel_crf.samples import synthetic_nuclei

sample = synthetic_nuclei()  # large enough to be shared out between threads
for preset in ("auto", "cells"):
    result = Localizer(preset).fit([sample.image], [sample.strokes]).predict(sample.image)
    print(result.objects.max(), hashlib.sha256(result.objects.tobytes() + result.probability.tobytes()).hexdigest())
"""


def test_the_thread_count_does_not_change_the_result():
    one, two = (
        subprocess.check_output([sys.executable, "-c", _DIGESTS], env=os.environ | {"NUMBA_NUM_THREADS": n}, text=True)
        for n in "12"
    )
    assert one == two
    assert [int(count) > 20 for count in one.split()[::2]] == [True, True]


@both_presets
def test_a_prepared_image_gives_the_same_result_whatever_it_was_used_for(preset):
    scene = discs()
    prepared = Localizer(preset).prepare(scene.image)
    swapped = np.array([0, 2, 1])[scene.strokes]
    Localizer(preset).fit([prepared], [swapped]).predict(prepared, swapped)
    model = Localizer(preset).fit([prepared], [scene.strokes])
    model.predict(prepared, swapped, contrast=False)
    assert_same(model.predict(prepared), disc_model(preset).predict(scene.image))


@both_presets
@pytest.mark.parametrize("radius", [0.5, 3])
@pytest.mark.parametrize("seed", range(3))
def test_one_dab_of_each_class_trains(preset, radius, seed):
    scene = discs(seed)
    shape, centre = scene.truth.shape, np.rint(ndimage.center_of_mass(balls(seed) == 5))
    strokes = ball(shape, (40, 40), radius) + 2 * ball(shape, centre, radius)
    mask = Localizer(preset).fit([scene.image], [strokes]).predict(scene.image).mask
    assert overlap(mask, scene.truth) > 0.7


@both_presets
@pytest.mark.parametrize("with_instances", [False, True])
def test_full_masks_train(preset, with_instances):
    *samples, new = (synthetic_nuclei(seed, (128, 128), 8) for seed in range(3))
    instances = [sample.instances for sample in samples]
    masks = [1 + (numbers > 0) for numbers in instances]
    model = Localizer(preset).fit([sample.image for sample in samples], masks, instances if with_instances else None)
    assert overlap(model.predict(new.image).mask, new.instances > 0) > 0.8


@both_presets
def test_classes_may_be_painted_on_different_images(preset):
    scenes = [discs(seed) for seed in range(3)]
    strokes = [scene.strokes * (scene.strokes == value) for value, scene in enumerate(scenes)]
    model = Localizer(preset).fit([scene.image for scene in scenes], strokes)
    assert overlap(model.predict(scenes[0].image).mask, scenes[0].truth) > 0.8


@both_presets
@pytest.mark.parametrize(
    "colours",
    [[(40, 40, 40), (160, 60, 40), (40, 60, 160)], [(50,), (220,), (130,)], [(120,), (200,), (40,)]],
    ids=["two hues", "two levels", "bright and dark"],
)
@pytest.mark.parametrize("second", [3, 4])
def test_several_object_classes(preset, colours, second):
    first, new = (render(np.array([1, *[2, 3] * 5])[balls(seed)], colours, seed=seed) for seed in range(2))
    renamed = np.array([0, 1, 2, second])
    model = Localizer(preset, object_classes=(2, second)).fit([first.image], [renamed[first.strokes]])
    result = model.predict(new.image)
    for value in (2, second):
        assert overlap(result.mask & (result.classes == value), renamed[new.classes] == value) > 0.8
    assert result.objects.max() == 9


@both_presets
@pytest.mark.parametrize("share", [0.001, 0.05, 1])
def test_random_strokes_are_binding(preset, share):
    scene, rng = discs(1), np.random.default_rng(0)
    strokes = rng.integers(1, 4, scene.truth.shape) * (rng.random(scene.truth.shape) < share)
    result, painted = disc_model(preset).predict(scene.image, strokes), strokes > 0
    np.testing.assert_array_equal(result.mask[painted], strokes[painted] == 2)
    np.testing.assert_array_equal(result.classes[painted], strokes[painted])


@both_presets
def test_clean_up_keeps_a_painted_speck_and_a_painted_hole(preset):
    scene = discs(1)
    speck, hole = (40, 40), tuple(np.rint(ndimage.center_of_mass(balls(1) == 5)).astype(int))
    strokes = np.zeros_like(scene.classes)
    strokes[speck], strokes[hole] = 2, 1
    free, bound = (disc_model(preset).predict(scene.image, part).mask for part in (None, strokes))
    assert [free[speck], free[hole], bound[speck], bound[hole]] == [False, True, True, False]
    assert overlap(bound, free) > 0.9


@both_presets
def test_a_model_never_memorizes_strokes(preset):
    scene = discs()
    strokes = scene.strokes
    strokes[40, 40] = 2  # a slip of the brush, on plain background
    model = Localizer(preset).fit([scene.image], [strokes])
    assert model.predict(scene.image, strokes).mask[40, 40]
    assert not model.predict(scene.image).mask[40, 40]
    other = discs(1)
    assert overlap(model.predict(other.image).mask, other.truth) > 0.8


@both_presets
@pytest.mark.parametrize("switch", ["smooth", "contrast", "interest"])
def test_each_switch_changes_the_mask_of_a_doubtful_image(preset, switch):
    training, new = (synthetic_nuclei(seed, (160, 160), 14, brightness=0.03) for seed in range(2))
    model = Localizer(preset).fit([training.image], [training.strokes])
    prepared, off = model.prepare(new.image), dict.fromkeys(("smooth", "contrast", "interest"), False)
    without, with_it = (model.predict(prepared, **off | {switch: on}).mask for on in (False, True))
    assert (without != with_it).sum() > 20
    weightless = model.with_settings(model.settings.changed(**{f"{switch}_weight": 0}))
    assert_same(weightless.predict(prepared), model.predict(prepared, **{switch: False}))


def test_the_contrast_potential_recovers_objects_in_a_dimmer_image():
    training, new = (synthetic_nuclei(seed, (160, 160), 14, brightness=b) for seed, b in enumerate((0.1, 0.06)))
    model = Localizer().fit([training.image], [training.strokes])
    without, with_it = (model.predict(new.image, contrast=on, interest=False).mask for on in (False, True))
    assert overlap(with_it, new.instances > 0) > overlap(without, new.instances > 0)


def smear(seed):
    """Nuclei (2) in cytoplasm (1) on a slide (3)."""
    nuclei = balls(seed) > 0
    classes = np.select([nuclei, ndimage.distance_transform_edt(~nuclei) < 8], [2, 1], 3)
    return render(classes, [(190, 150, 190), (90, 50, 140), (240, 235, 220)], seed=seed)


def test_the_first_pass_drops_class_3():
    new = smear(1)
    result = smear(0).fit("cells").predict(new.image)
    for value in (1, 2, 3):
        assert overlap(result.classes == value, new.classes == value) > 0.8
    # With overwhelming smoothness, a painted nucleus floods whatever takes part in the cut.
    strokes = 2 * new.truth.astype(np.uint8)
    for first_pass in (True, False):
        model = smear(0).fit("cells", first_pass=first_pass, smooth_weight=100, local_weight=0)
        mask = model.predict(new.image, strokes, contrast=False, interest=False).mask
        assert mask[new.classes == 3].mean() == pytest.approx(0 if first_pass else 1, abs=0.05)


@both_presets
def test_cancelling_at_any_report_leaves_the_model_as_it_was(preset):
    scene = discs(grid=(2, 2))
    other = Scene(scene.pixels, 3 - scene.classes)
    reports = []
    model = Localizer(preset).fit([scene.image], [scene.strokes], progress=lambda done, step: reports.append(done))
    assert reports == sorted(reports)
    assert (reports[0], reports[-1]) == (0, 1)
    before = model.predict(scene.image)
    for last in reports:

        def cancel(done, step, last=last):
            if done >= last:
                raise Cancelled

        with pytest.raises(Cancelled):
            model.fit([other.image], [other.strokes], progress=cancel)
        assert overlap(model.predict(scene.image).mask, before.mask) == 1, f"cancelled at {last}"


def test_progress_never_runs_backwards_with_several_object_classes():
    scene, reports = smear(0), []
    model = Localizer(object_classes=(2, 1))
    model.fit([scene.image], [scene.strokes], progress=lambda done, step: reports.append(done))
    assert reports == sorted(reports)
