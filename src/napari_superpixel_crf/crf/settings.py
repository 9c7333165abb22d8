"""Everything that a user can set. A preset is one of these objects."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer, field_validator

from ..errors import InputError


class Settings(BaseModel):
    """A frozen snapshot of a `Localizer`'s settings. The defaults are those of the preset ``"auto"``.

    The fields' titles and descriptions drive the dock's form. The weights, `edge_weighting`, `refine_borders`, `split`
    and `smallest_width` can change without training again.

    Attributes
    ----------
    channels
        The names, or numbers from 0, of the channels to read. Empty for all.
    superpixels
        The algorithm that cuts the image into regions.
    superpixel_size
        Their width in pixels, up to 128. With 0 it is found from the strokes.
    features
        Stain and texture at many scales, the paper's ten colour features, or its mean CT and PET.
    pretrained
        Whether DINOv2's features are one more expert, and SAM proposes for `Localizer.outline`. It needs the extra.
    detector
        Interest regions are blobs judged as a whole, or patches coded with discriminative or plain K-SVD.
    patch_size
        The width of those patches in pixels, from 2 to 64.
    background_patches
        Whether connected background patches are interest regions too.
    local_weight
        The weight of Eq. 2. Each weight runs from 0, which turns its potential off, to 100.
    smooth_weight
        The weight of Eq. 3.
    contrast_weight
        The weight of Eqs. 4 to 7.
    interest_weight
        The weight of Eqs. 8 to 10.
    edge_weighting
        Each edge counts for its share of the regions' borders, or all count equally as in the paper.
    search_area
        The whole image, or a PET-CT's lungs and mediastinum.
    first_pass
        Whether regions of class 3, such as the slide or the lung field, are dropped before the CRF.
    refine_borders
        Whether the pixels near each border are relabelled after the cut.
    split
        Whether objects that meet at a narrow waist are separated.
    smallest_width
        The smallest object's width in mm, or in pixels if there is no spacing. With 0 it is found from the strokes.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    channels: tuple[int | str, ...] = Field(
        default=(),
        title="Channels",
        json_schema_extra={"": "All"},
        description="Names, or numbers from 0, with commas between; empty for all.",
    )
    superpixels: Literal["slic", "quickshift", "pet-ct"] = Field(
        default="slic",
        title="Superpixel method",
        json_schema_extra={"slic": "SLIC", "quickshift": "Quick shift", "pet-ct": "For PET-CT"},
        description="How the image is cut into the small regions that get a label each. SLIC suits most images, "
        "and quick shift is the paper's choice for cells.",
    )
    superpixel_size: int = Field(
        default=0,
        ge=0,
        le=128,
        title="Superpixel size",
        json_schema_extra={"0": "Automatic"},
        description="Their width in pixels. Lower it if thin or small objects are missed. 0 finds it from the strokes.",
    )
    features: Literal["multiscale", "colour", "pet-ct"] = Field(
        default="multiscale",
        title="Recognize by",
        json_schema_extra={"multiscale": "Stain, texture", "colour": "Colour alone", "pet-ct": "CT and PET"},
        description="Stain and texture at many sizes; colour alone, as in the paper; or the mean CT and PET.",
    )
    pretrained: bool = Field(
        default=False,
        title="Pretrained",
        description="Also use networks that were trained on photographs (DINOv2 and SAM 2.1). They help with "
        "structures that show by shape or texture. It needs the extra “pretrained” and one download.",
    )
    detector: Literal["blobs", "discriminative", "plain"] = Field(
        default="blobs",
        title="Spot objects by",
        json_schema_extra={"blobs": "Whole blobs", "discriminative": "Class patches", "plain": "Plain patches"},
        description="How likely objects are spotted: as whole blobs, or by small patches. These are the paper's "
        "interest regions, whose patches are coded with discriminative (class) or plain K-SVD.",
    )
    patch_size: int = Field(
        default=8,
        ge=2,
        le=64,
        title="Patch size",
        description="The width in pixels of the patches that spot objects (K-SVD). Blobs do not use it.",
    )
    background_patches: bool = Field(
        default=True,
        title="Spot background too",
        description="Patches that look like background also keep together, as interest regions of their own.",
    )
    # This is the list of potentials: `<name>_weight` brings in _potentials/<name>.py.
    local_weight: float = Field(
        default=1.0,
        ge=0,
        le=100,
        title="Match the strokes",
        description="How much it counts that a spot looks like what you painted. The local potential L, Eq. 2.",
    )
    smooth_weight: float = Field(
        default=1.0,
        ge=0,
        le=100,
        title="Smoothness",
        description="Higher gives fewer specks and holes, but may lose small objects. The smooth potential S, Eq. 3.",
    )
    contrast_weight: float = Field(
        default=1.3,
        ge=0,
        le=100,
        title="Stand out",
        description="How much it counts that an object stands out from its surroundings. "
        "The contrast potential C, Eqs. 4 to 7.",
    )
    interest_weight: float = Field(
        default=1.0,
        ge=0,
        le=100,
        title="Keep objects whole",
        description="How strongly a likely object is kept or dropped as a whole. "
        "The interest-region potential R, Eqs. 8 to 10.",
    )
    edge_weighting: Literal["border", "literal"] = Field(
        default="border",
        title="Neighbours count by",
        json_schema_extra={"border": "Shared border", "literal": "Equal weight"},
        description="A neighbouring superpixel counts for the border that it shares, "
        "or all weigh the same, as in the paper.",
    )
    search_area: Literal["everywhere", "thorax"] = Field(
        default="everywhere",
        title="Where to look",
        json_schema_extra={"everywhere": "Everywhere", "thorax": "In the thorax"},
        description="In the whole image, or only in a PET-CT's lungs and mediastinum.",
    )
    first_pass: bool = Field(
        default=False,
        title="Set “Other” aside",
        description="First leave out all that looks like the third class, such as bare slide or the lung field. "
        "This is the paper's step before the CRF.",
    )
    refine_borders: bool = Field(
        default=True,
        title="Pixel-exact borders",
        description="Fit each outline to the image pixel by pixel. Without this it follows the superpixels.",
    )
    split: bool = Field(
        default=True, title="Split touching objects", description="Separate objects that meet at a narrow waist."
    )
    smallest_width: float = Field(
        default=0.0,
        ge=0,
        le=1000,
        title="Smallest object",
        json_schema_extra={"0": "Automatic"},
        description="Its width in mm, or in pixels if the pixel size is unknown. 0 finds it from the strokes.",
    )

    @field_validator("channels", mode="before")
    @classmethod
    def _listed(cls, channels: Any) -> Any:
        if isinstance(channels, str):
            return [name.strip() for name in channels.split(",") if name.strip()]
        return () if channels is None else [channels] if isinstance(channels, int) else channels

    @field_serializer("channels")
    def _as_in_files(self, channels: tuple[int | str, ...]) -> list[int | str]:
        return list(channels)

    def changed(self, **changes: Any) -> "Settings":
        """Copy the settings with some fields changed.

        Parameters
        ----------
        **changes
            The new values, by field name.

        Returns
        -------
        settings : Settings
            The checked copy.

        Raises
        ------
        InputError
            If a field is unknown, or its value is not allowed.
        """
        try:
            return Settings(**(self.model_dump() | changes))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"The setting {first['loc'][0]} cannot be {first['input']!r}: {first['msg']}.") from None


PRESETS: dict[str, Settings] = {
    "auto": Settings(),
    "cells": Settings(
        superpixels="quickshift",
        superpixel_size=6,
        features="colour",
        detector="discriminative",
        smooth_weight=0.5,
        contrast_weight=1.0,
        interest_weight=1.0,
        first_pass=True,
        refine_borders=False,
        split=False,
    ),
    "pet-ct": Settings(
        superpixels="pet-ct",
        superpixel_size=5,
        features="pet-ct",
        detector="discriminative",
        patch_size=4,
        background_patches=False,
        smooth_weight=3.0,
        contrast_weight=1.0,
        interest_weight=1.0,
        search_area="thorax",
        first_pass=True,
        refine_borders=False,
        split=False,
        smallest_width=8.0,
    ),
}
"""The settings of each preset, by name."""
