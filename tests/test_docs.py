"""The manual's Python examples run, its commands exist, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
import typer
from lesion_studies import write_study

from napari_superpixel_crf import Localizer
from napari_superpixel_crf.cli import app
from napari_superpixel_crf.project import Entry, Marks, Project, save_project
from napari_superpixel_crf.samples import synthetic_nuclei

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
EXAMPLES = {path: re.findall(r"^```python\n(.*?)^```", text, re.S | re.M) for path, text in PAGES.items()}


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """The files that the examples take a user to have."""
    folder, sample = tmp_path_factory.mktemp("user"), synthetic_nuclei(shape=(96, 96), n_nuclei=8, radius=7)
    pixels = sample.image.data[..., 0]
    for name in ("images", "moved"):
        (folder / name).mkdir()
    tifffile.imwrite(folder / "images" / "a.tif", pixels)
    tifffile.imwrite(folder / "slide.svs", pixels, tile=(32, 32))
    tifffile.imwrite(folder / "movie.tif", np.stack([pixels] * 2))
    Localizer().fit([pixels], [sample.strokes]).save(folder / "nuclei.spcrf")
    entry = Entry("a", folder / "images" / "a.tif", marks={0: Marks(sample.strokes)})
    save_project(Project(entries=(entry,)), folder / "study.spcrfproj")
    for name in ("case1", "case07", "case12"):
        write_study(folder / "studies" / name)
    (folder / "pairs.csv").write_text("query,hit,similar\ncase07,case1,no\n")
    return folder


@pytest.mark.parametrize("page", [path for path in PAGES if EXAMPLES[path]], ids=lambda path: path.name)
def test_the_examples_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "user"))
    names = {}
    for example in EXAMPLES[page]:
        exec(compile(example, str(page), "exec"), names)
    assert len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_commands_and_their_options_exist(page):
    for line in re.findall(r"^superpixel-crf (.*)", PAGES[page].replace("\\\n", ""), re.M):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(words))) <= known, line


def test_links_lead_to_files_and_the_readme_lists_every_page():
    links = {path: re.findall(r"\]\((?!https?:|#)([^)#]+)", text) for path, text in PAGES.items()}
    assert [(path.name, link) for path in PAGES for link in links[path] if not (path.parent / link).exists()] == []
    assert set(PAGES) - {ROOT / link for link in links[ROOT / "README.md"]} == {ROOT / "README.md"}
