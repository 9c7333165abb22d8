"""The keys of a model file. To change one, raise the version and migrate the old files."""

import dataclasses
import typing

from pydantic.fields import FieldInfo

from napari_superpixel_crf import Settings
from napari_superpixel_crf.crf._energy import Potentials
from napari_superpixel_crf.crf._model import Model
from napari_superpixel_crf.crf._potentials import POTENTIALS
from napari_superpixel_crf.crf._potentials.potential import Target

OBJECTS = {
    "ndim channels pixel voxel size stride classes experts trust objects familiarity textured normal_uptake",
    "units names chosen used",
    "signatures",
    # The experts
    "stain svm stained kind",
    "direction hue hue_spread clarity weakest calibration usual",
    "step axis damping in_tissue",
    "height prominence commonness sharpness absorbance",
    "channels knots",
    "committee n_classes sees_cores reference windows kind",
    "first second",
    "svm kind",
    "mean transform centres weights",
    # An object class
    "potentials border counting hot_spots",
    "threshold level sharpness",
    "width smallest largest_hole waist roundness relief caution certainty thinnest",
    "channel peak rim of_peak",
    # Inside its potentials
    "svms weights",
    "weights kind",
    "classifier size with_background kind",
    "mean scale atoms constant weights bias sparsity",
}
POTENTIAL_PARTS = [Target, *POTENTIALS.values()]


def hints(kind):
    found = typing.get_type_hints(kind, include_extras=True)
    return {field.name: found[field.name] for field in dataclasses.fields(kind) if is_saved(found[field.name])}


def is_saved(hint):
    return not any(isinstance(extra, FieldInfo) and extra.exclude for extra in getattr(hint, "__metadata__", ()))


def keys(kind):
    found = []
    for name, hint in hints(kind).items():
        aliases = [extra.alias for extra in getattr(hint, "__metadata__", ()) if isinstance(extra, FieldInfo)]
        assert any(aliases), f"{kind.__name__}.{name} does not spell out its key"
        found += aliases
    return found


def stored_classes(hint):
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and hint is not Potentials:
        return {hint}.union(*map(stored_classes, hints(hint).values()))
    return set().union(*map(stored_classes, typing.get_args(hint)))


def test_every_stored_field_spells_out_its_released_key():
    kinds = set().union(*map(stored_classes, [Model, *POTENTIAL_PARTS])) - set(POTENTIAL_PARTS)
    assert {" ".join(keys(kind)) for kind in kinds} >= OBJECTS


def test_the_potentials_share_one_object_without_a_clash():
    shared = [key for kind in POTENTIAL_PARTS for key in keys(kind)]
    assert len(shared) == len(set(shared))
    assert {"value", "width", "contrast", "detector", "agreement"} <= set(shared)


def test_the_settings_keep_their_released_names():
    released = """channels superpixels superpixel_size features detector patch_size background_patches local_weight
    smooth_weight contrast_weight interest_weight edge_weighting search_area first_pass refine_borders split
    smallest_width"""
    assert set(released.split()) <= set(Settings().model_dump())
