"""Make the sheet of thumbnails in pet-ct.md from synthetic phantoms: python docs/make_lesion_sheet.py."""

from pathlib import Path

from napari_superpixel_crf.lesions.index import Case, LesionIndex
from napari_superpixel_crf.lesions.plots import save_sheet
from napari_superpixel_crf.samples import thorax_phantom

phantoms = {f"Phantom {seed}": thorax_phantom(seed) for seed in range(16)}
index = LesionIndex({name: Case.of(sample.image, sample.instances) for name, sample in phantoms.items()}, paths={})
query = index.names[0]
hits = [(f"{name}\n{distance:.4f}", index.thumbnail(name)) for name, distance in index.query(query, 5)]
save_sheet([(f"Query\n{query}", index.thumbnail(query)), *hits], Path(__file__).parent / "images" / "lesion-sheet.png")
