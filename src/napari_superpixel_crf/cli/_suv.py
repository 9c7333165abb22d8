"""`superpixel-crf suv`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..errors import InputError
from ._options import exit_if_failed, name_skipped


def suv(
    studies: Annotated[Path, typer.Argument(help="A study or a PET, or a folder of them to show.")],
    weight_kg: Annotated[float | None, typer.Option(help="The patient's weight.")] = None,
    height_cm: Annotated[float | None, typer.Option(help="The height, to convert another kind of SUV.")] = None,
    sex: Annotated[Literal["M", "F", "O"] | None, typer.Option(help="To convert another kind of SUV.")] = None,
    dose_mbq: Annotated[float | None, typer.Option(help="The activity at the time of the injection.")] = None,
    injection_time: Annotated[str | None, typer.Option(metavar="HH:MM[:SS]", help="Its time of day.")] = None,
    scan_time: Annotated[
        str | None, typer.Option(metavar="HH:MM[:SS]", help="The time to which the values are decay-corrected.")
    ] = None,
    delay_min: Annotated[float | None, typer.Option(help="From injection to scan, instead of both times.")] = None,
    half_life_s: Annotated[float | None, typer.Option(help="Of the nuclide: 6586.2 for fluorine-18.")] = None,
    units: Annotated[
        Literal["Bq/mL", "kBq/mL", "SUV"] | None, typer.Option(help="The units of the stored values.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Forget what was supplied before.")] = False,
) -> None:
    """Show how a PET's SUV is derived, and supply or correct its inputs. They are kept in the study's suv.json."""
    from ..io._folders import list_folder
    from ..io._medical.studies import holds_pet
    from ..io.suv import SuvInputs, read_suv_inputs, suv_file, write_suv_inputs

    given = SuvInputs(
        units=units,
        weight_kg=weight_kg,
        height_cm=height_cm,
        sex=sex,
        dose_mbq=dose_mbq,
        injection_time=injection_time,
        scan_time=scan_time,
        delay_min=delay_min,
        half_life_s=half_life_s,
    ).given
    listing = list_folder(studies)
    name_skipped(listing.unexpected)
    if given or reset:
        if len(listing.images) > 1:
            raise InputError(f"{studies} holds {len(listing.images)} studies; supply values for one study at a time.")
        if not holds_pet(listing.images[0]):
            raise InputError(f"{studies} holds no PET; give a PET series, or a file named like pet.nii.gz.")
        file = suv_file(listing.images[0])
        write_suv_inputs(file, (SuvInputs() if reset else read_suv_inputs(file)).changed(**given))
        typer.echo(f"Saved {file}.")
    failures = {}
    for path in listing.images:
        try:
            _show(path)
        except InputError as error:
            failures[path] = str(error)
    exit_if_failed(failures)


def _show(path: Path) -> None:
    from ..io.images import read_image
    from ..pet import SuvDerivation

    image = read_image(path)
    if image.pet is None:
        raise InputError("It holds no PET; give a PET series, or a file named like pet.nii.gz.")
    derivation = image.suv or SuvDerivation(missing=("units",))
    typer.echo(path.absolute().name)
    for line in dict.fromkeys([*derivation.lines(), *image.notices]):
        typer.echo(f"  {line}")
    if "SUV" not in image.units:
        options = ", ".join(f"--{name.replace('_', '-')}" for name in derivation.missing)
        raise InputError(f"It is not in SUV; {f'supply {options}' if options else 'correct what is wrong above'}.")
