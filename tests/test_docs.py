"""The examples of today's manual and of the released one run, and the README's links lead somewhere.

`mkdocs build --strict` checks the manual's own links, and that each name in the API reference exists.
"""

import ast
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
import typer
from lesion_studies import write_study
from tissue_slides import write_annotated_section

import napari_superpixel_crf
from napari_superpixel_crf import Localizer
from napari_superpixel_crf.cli import app, main
from napari_superpixel_crf.project import Entry, Marks, Project, save_project
from napari_superpixel_crf.samples import synthetic_nuclei

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
RELEASED = [ROOT / "tests" / "released" / "1d06c65" / "examples.md"]

# A command that opens a window, or needs a cluster or the public sarcoma scans, only has its options checked.
CANNOT_RUN = re.compile(r"^demo$|--scheduler|sts\.lesions")


def code_blocks(languages, holding=""):
    """Each distinct block with a name for its test, so that one that is both current and released runs once."""
    names = {}
    for path in [README, *PAGES, *RELEASED]:
        blocks = re.findall(r"^```(\w*)\n(.*?)^```", path.read_text("utf-8"), re.S | re.M)
        for number, (language, code) in enumerate(blocks, 1):
            if language in languages and re.search(holding, code, re.M):
                names.setdefault(code, f"{path.parent.name if path in RELEASED else path.stem}-{number}")
    return names


EXAMPLES = code_blocks({"python"})
COMMANDS = code_blocks({"sh", ""}, holding="^superpixel-crf ")


def write_tiff(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, **options)


def write_nuclei(folder):
    sample = synthetic_nuclei(shape=(96, 96), n_nuclei=8, radius=7)
    pixels = sample.image.data[..., 0]
    is_nucleus = sample.instances > 0
    three_classes = np.where(is_nucleus, 2, np.roll(is_nucleus, 3, axis=0)).astype(np.uint8)
    strokes = sample.strokes.copy()
    strokes[:2, :12] = 3
    for name in ("a.tif", "b.tif"):
        for images in ("images", "new", "nuclei", "more-nuclei"):
            write_tiff(folder / images / name, pixels)
        write_tiff(folder / "strokes" / name, strokes)
        write_tiff(folder / "masks" / name, three_classes)
        write_tiff(folder / "truth" / name, is_nucleus.astype(np.uint8))
    write_tiff(folder / "new.tif", pixels)
    write_tiff(folder / "slide.svs", pixels, tile=(32, 32))
    write_tiff(folder / "movie.tif", np.stack([pixels] * 2))
    (folder / "moved").mkdir()
    Localizer().fit([pixels], [sample.strokes]).save(folder / "nuclei.spcrf")
    entry = Entry("a", folder / "images" / "a.tif", marks={0: Marks(sample.strokes)})
    for name in ("nuclei.spcrfproj", "study.spcrfproj"):
        save_project(Project(entries=(entry,)), folder / name)


def write_textures(folder):
    for name, radius in (("fine", 4), ("coarse", 9)):
        for seed in range(5):
            sample = synthetic_nuclei(seed, shape=(192, 192), n_nuclei=24, radius=radius)
            write_tiff(folder / "slides" / name / f"{name}{seed}.tif", sample.image.data[..., 0])


def write_studies(folder):
    for name in ("case1", "case07", "case12"):
        write_study(folder / "studies" / name)
    (folder / "pairs.csv").write_text("query,hit,similar\ncase07,case1,no\ncase07,case12,yes\ncase1,case12,no\n")


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """The files that the examples take a user to have."""
    folder = tmp_path_factory.mktemp("user")
    write_nuclei(folder)
    write_textures(folder)
    write_annotated_section(folder)
    write_studies(folder)
    return folder


@pytest.fixture
def in_users_folder(users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "user"))


@pytest.mark.usefixtures("in_users_folder")
@pytest.mark.parametrize("code", EXAMPLES, ids=EXAMPLES.get)
def test_the_examples_run(code, request):
    if "pretrained" in code:
        request.getfixturevalue("network")
    names = {}
    exec(compile(code, EXAMPLES[code], "exec"), names)
    assert len(names) > 1


def check_options(words):
    command = typer.main.get_command(app)
    for word in words:
        command = getattr(command, "commands", {word: command})[word]
    known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    assert {word for word in words if word.startswith("-")} <= known, words


@pytest.mark.usefixtures("in_users_folder")
@pytest.mark.parametrize("code", COMMANDS, ids=COMMANDS.get)
def test_the_commands_run(code, request):
    if re.search("pretrained|superpixel-crf weights", code):
        request.getfixturevalue("network")
    for line in re.findall(r"^superpixel-crf (.*)", code.replace("\\\n", ""), re.M):
        words = shlex.split(line, comments=True)
        check_options(words)
        if CANNOT_RUN.search(line):
            continue
        if words[0] == "train":  # a user who trains has no such model yet
            Path(words[words.index("-o") + 1]).unlink(missing_ok=True)
        with pytest.raises(SystemExit) as stop:
            main(words)
        assert stop.value.code == 0, line


def test_the_reference_has_every_name_that_is_exported_or_that_an_example_imports():
    package = napari_superpixel_crf.__name__
    public = {f"{package}.{name}" for name in napari_superpixel_crf.__all__}
    for code in EXAMPLES:
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(package):
                public |= {f"{node.module}.{alias.name}" for alias in node.names}
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.M)
    assert public - set(listed) == set()


def anchors(page):
    """The anchors that a git host gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_links_to_every_page_and_to_nothing_that_is_missing():
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", README.read_text("utf-8"))
    for file, anchor in links:
        target = ROOT / file if file else README
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    assert set(PAGES) <= {ROOT / file for file, _ in links}
