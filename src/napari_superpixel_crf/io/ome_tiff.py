"""The images that an OME-TIFF takes part in, and the other files that they lie in."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring, tostring

import tifffile

from .stored import lacking


class OmeImage(NamedTuple):
    """`files` include the one that was opened, and any that is missing."""

    name: str
    files: tuple[Path, ...]
    element: Element
    root: Element

    @property
    def xml(self) -> str:
        """The metadata with no other image in it, from which tifffile makes just one series."""
        alone = Element(self.root.tag, self.root.attrib)
        alone.extend([*self.root.findall("{*}StructuredAnnotations"), self.element])
        return tostring(alone, encoding="unicode")


def ome_images(path: Path, xml: str) -> Iterator[OmeImage]:
    """Those with a plane in this file. Each file of a set describes the whole set, or names the one that does."""
    root = fromstring(xml)
    if (pointer := root.find("{*}BinaryOnly")) is not None:
        own_id, root = root.get("UUID", ""), _read_description(path, path.parent / pointer.attrib["MetadataFile"])
        root.set("UUID", own_id)
    names = {link.text or "": link.get("FileName", "") for link in root.iterfind(".//{*}TiffData/{*}UUID")}
    if root.get("UUID") not in names:  # it is known by its name, or as the only one, which may have been renamed
        own_ids = (uuid for uuid, name in names.items() if name.lower() == path.name.lower() or len(names) == 1)
        root.set("UUID", next(own_ids, ""))
    paths = {uuid: path.parent / name for uuid, name in names.items()} | {root.get("UUID"): path, None: path}
    for image in root.iterfind("{*}Image"):
        files = {paths[planes.findtext("{*}UUID")] for planes in image.iterfind("{*}Pixels/{*}TiffData")}
        if path in files:
            yield OmeImage(image.get("Name", ""), tuple(sorted(files)), image, root)


def _read_description(path: Path, source: Path) -> Element:
    if not source.is_file():
        raise lacking(path, [source])
    if source.suffix.lower() in (".ome", ".xml"):
        return fromstring(source.read_bytes())
    with tifffile.TiffFile(source) as tiff:
        return fromstring(tiff.ome_metadata or "")
