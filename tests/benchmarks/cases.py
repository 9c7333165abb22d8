"""The API's cases, which features.py runs. Each takes a folder of inputs, sets up, and returns the work to time."""

import json
import shutil
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import napari_superpixel_crf as api


def image(folder, index=0):
    return api.read_image(folder / "images" / f"{index}.tif")


def labels(folder, kind, index=0):
    import tifffile

    return tifffile.imread(folder / kind / f"{index}.tif")


def trained(folder):
    """A model, the prepared image that it learned from, and its result there."""
    prepared = api.Localizer().prepare(image(folder))
    model = api.Localizer().fit([prepared], [labels(folder, "strokes")])
    return model, prepared, model.predict(prepared)


def textures(folder):
    paths = sorted(folder.glob("textures/*/*.tif"))
    return [api.read_image(path) for path in paths], [path.parent.name for path in paths]


def slic(folder, output):
    return partial(api.slic, image(folder))


def quickshift(folder, output):
    return partial(api.quickshift, image(folder))


def first_mask(folder, output):
    return partial(trained, folder)


def stroke(folder, output):
    _, prepared, _ = trained(folder)
    strokes = labels(folder, "strokes")
    strokes[:4, :4] = 1
    return lambda: api.Localizer().fit([prepared], [strokes]).predict(prepared, strokes)


def train_on_4_masks(folder, output):
    images, truths = [image(folder, i) for i in range(4)], [labels(folder, "truth", i) for i in range(4)]
    return partial(api.Localizer().fit, images, [(truth > 0).astype("uint8") + 1 for truth in truths], truths)


def predict(folder, output):
    return partial(api.Localizer.load(folder / "nuclei.spcrf").predict, image(folder, 1))


def toggle(folder, output):
    model, prepared, _ = trained(folder)
    return partial(model.predict, prepared, contrast=False)


def compare_and_score(folder, output):
    from napari_superpixel_crf.comparison import compare

    model, prepared, _ = trained(folder)
    return partial(compare, model, prepared, truth=labels(folder, "truth"))


def outlines(folder, output):
    from napari_superpixel_crf.objects._outlines import trace_outlines

    objects = labels(folder, "truth")
    return lambda: trace_outlines(objects).polygons()


def table(folder, output):
    from napari_superpixel_crf.objects.measure import measure

    return partial(measure, labels(folder, "truth"), image(folder))


def export_6_kinds(folder, output):
    from napari_superpixel_crf.io.exports import EXPORTS, export

    _, prepared, result = trained(folder)
    kinds = ("mask", "objects", "probability", "table", "rois", "geojson")
    return lambda: [export(kind, output / f"a{EXPORTS[kind].ending}", prepared.image, result) for kind in kinds]


def project_save_and_open(folder, output):
    from napari_superpixel_crf.project import SUFFIX, Entry, Marks, Project, load_project, save_project

    marks = [{0: Marks(labels(folder, "strokes", i))} for i in range(4)]
    project = Project(tuple(Entry(str(i), folder / "images" / f"{i}.tif", marks=marks[i]) for i in range(4)))
    return lambda: (save_project(project, output / f"a{SUFFIX}"), load_project(output / f"a{SUFFIX}"))


def batch_of_4(folder, output):
    from napari_superpixel_crf.batch import predict_files

    model, paths = api.Localizer.load(folder / "nuclei.spcrf"), sorted(folder.glob("images/*"))

    def work():
        assert not predict_files(model, paths, output).failures

    return work


def spcm_fit_and_describe_12(folder, output):
    images, _ = textures(folder)
    return lambda: list(map(api.SuperpixelDictionary().fit(images).describe, images))


def spcm_train_and_classify_12(folder, output):
    images, names = textures(folder)
    return lambda: api.TextureClassifier().fit(images, names).predict(images)


def pet_ct_train_and_predict(folder, output):
    from napari_superpixel_crf.lesion_runs import read_study

    (study, mask), (new, _) = (read_study(folder / "studies" / name) for name in ("case0", "case1"))
    return lambda: api.Localizer("pet-ct").fit([study], [(mask > 0).astype("uint8") + 1]).predict(new)


def lesions_index_4_and_query(folder, output):
    from napari_superpixel_crf.lesion_runs import index_folder

    return lambda: index_folder(folder / "studies")[0].query("case0")


def tissue_model(folder):
    import tifffile

    strokes = tifffile.imread(folder / "tissue-strokes.tif")
    return api.TextureClassifier().fit_regions([api.read_image(folder / "tissue.tif")], [strokes])


def tissue_fit(folder, output):
    return partial(tissue_model, folder)


def tissue_map(folder, output):
    model, tissue = api.TextureClassifier.load(folder / "tissue.spcmclf"), api.read_image(folder / "tissue.tif")
    return lambda: model.tissue_map(tissue).labels


def study_strokes(folder):
    import numpy as np

    return np.load(folder / "strokes.npz")["arr_0"]


def seg_export(folder, output):
    from napari_superpixel_crf.io.exports import export

    study = api.read_image(folder / "dicom")
    result = api.Localizer("pet-ct").fit([study], [study_strokes(folder)]).predict(study)
    return partial(export, "seg", output / "a.dcm", study, result)


def time_study(folder, kind, preset):
    """Print the seconds for reading a study, a first mask, its lesion table and a further stroke."""
    from napari_superpixel_crf.io.exports import object_table

    strokes, times = study_strokes(Path(folder)), [time.perf_counter()]
    study = api.Localizer(preset).prepare(api.read_image(Path(folder, kind)))
    times.append(time.perf_counter())
    result = api.Localizer(preset).fit([study], [strokes]).predict(study, strokes)
    times.append(time.perf_counter())
    assert len(object_table(study.image, result)["suv_max"])
    times.append(time.perf_counter())
    del result
    strokes[len(strokes) // 2, :4, :4] = strokes.max()
    api.Localizer(preset).fit([study], [strokes]).predict(study, strokes)
    print(json.dumps([end - start for start, end in pairwise([*times, time.perf_counter()])]))


def batch_of_12(folder, output):
    from napari_superpixel_crf.batch import predict_files
    from napari_superpixel_crf.cluster import open_pool

    model, paths = api.Localizer.load(folder / "nuclei.spcrf"), sorted(folder.glob("dozen/*"))

    def work():
        with open_pool() as pool:
            assert not predict_files(model, paths, output, pool=pool).failures

    return work


def write_study(folder, shape):
    import inputs

    inputs.write_whole_study(Path(folder), tuple(shape))


def write_dozen(folder, plane):
    import inputs

    folder = Path(folder)
    inputs.write_nuclei(folder, tuple(plane))
    (folder / "dozen").mkdir()
    for index in range(12):
        shutil.copyfile(folder / "images" / f"{index % 4}.tif", folder / "dozen" / f"{index}.tif")
    trained(folder)[0].save(folder / "nuclei.spcrf")


def write_inputs(folder, plane, tile, volume):
    import inputs

    folder = Path(folder)
    inputs.write_nuclei(folder, tuple(plane))
    inputs.write_textures(folder, tuple(tile))
    inputs.write_studies(folder, tuple(volume))
    inputs.write_whole_study(folder, tuple(volume))
    inputs.write_tissue(folder, tuple(plane))
    tissue_model(folder).save(folder / "tissue.spcmclf")
    trained(folder)[0].save(folder / "nuclei.spcrf")


def time_case(name, folders):
    """Print the seconds for each folder. The first is run twice, so that loading the kernels does not count."""
    seconds = []
    for folder in (folders[0], *folders):
        with tempfile.TemporaryDirectory() as output:
            work = (CASES | SHARED)[name](Path(folder), Path(output))
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
            del work
    print(json.dumps(seconds[1:]))


def make_mask(folder):
    assert trained(Path(folder))[2].mask.any()


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (
        *(slic, quickshift, first_mask, stroke, toggle, train_on_4_masks, predict, compare_and_score),
        *(outlines, table, export_6_kinds, project_save_and_open, batch_of_4),
        *(spcm_fit_and_describe_12, spcm_train_and_classify_12, pet_ct_train_and_predict, lesions_index_4_and_query),
        *(tissue_fit, tissue_map, seg_export),
    )
}
SHARED = {"first-mask": first_mask, "batch-of-12": batch_of_12}
"""The cases that are timed on one core and on two."""

if __name__ == "__main__":
    jobs = {job.__name__: job for job in (write_inputs, write_study, write_dozen, time_case, time_study, make_mask)}
    jobs[sys.argv[1]](*json.loads(sys.argv[2]))
