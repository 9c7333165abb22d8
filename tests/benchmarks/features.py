"""Time each feature through the API and the command line: python tests/benchmarks/features.py [WORD ...] [--tenfold]

A word chooses the cases whose names hold it, such as `spcm`, `api`, `cli` or `start`. Inputs are synthetic. Each case
has a process of its own, and its peak memory is that whole process's, set-up included. The API's times leave out
imports; the command line's count everything. The output is Markdown. It needs Linux or macOS.
With PYTHONDONTWRITEBYTECODE set, Python may compile every library again in each process, so leave it unset.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cases
from tables import print_heading, print_row

# The shapes of an RGB image of nuclei, a texture and a PET-CT study. Tenfold: 1024 x 1344 and the small others.
SIZES = {
    "small": ((512, 512), (256, 256), (40, 128, 128)),
    "large": ((2048, 2048), (512, 512), (80, 192, 192)),
    "tenfold": ((3240, 4250), (810, 810), (100, 256, 256)),
}
COMMANDS = {
    "train": "train images/0.tif strokes/0.tif -o {output}/a.spcrf",
    "predict-4": "predict nuclei.spcrf images -o {output}/results",
    "spcm-fit-12": "spcm fit textures -o {output}/a.spcmclf",
    "pet-ct-train-4": "train studies studies --label-kind mask --preset pet-ct -o {output}/a.spcrf",
    "lesions-index-4": "lesions index studies -o {output}/a.lesions",
}
COMMAND = Path(sys.executable).with_name("superpixel-crf")


def run(*command, folder=None, **variables):
    """A process's seconds, peak megabytes and output. A child starts at its parent's peak, so this one stays small."""
    with tempfile.TemporaryFile("w+") as printed:
        start, environment = time.perf_counter(), os.environ | {name: str(value) for name, value in variables.items()}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=printed)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        printed.seek(0)
        return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, printed.read()


def job(name, *arguments, **variables):
    return run(sys.executable, cases.__file__, name, json.dumps(arguments, default=str), **variables)


def api_case(name, folders):
    _, peak, printed = job("time_case", name, folders)
    return *(f"{seconds:.3f}" for seconds in json.loads(printed)), f"{peak:,.0f}"


def cli_case(name, folders):
    runs = []
    for folder in folders:
        with tempfile.TemporaryDirectory() as output:
            runs.append(run(COMMAND, *(word.format(output=output) for word in COMMANDS[name].split()), folder=folder))
    return *(f"{seconds:.2f}" for seconds, _, _ in runs), f"{runs[-1][1]:,.0f}"


def best_of_five(*command):
    return min(run(*command) for _ in range(5))


def first_mask(folder, scratch, **variables):
    """From the command line. The memory is that of its largest process, and leaves out the helpers beside it."""
    with tempfile.TemporaryDirectory(dir=scratch) as output:
        return run(COMMAND, "predict", "nuclei.spcrf", "images/0.tif", "-o", output, folder=folder, **variables)


def read_only_again(folder, scratch):
    """The second run of a copy where numba can make no cache, even as root: a file stands in the place of each."""
    source = Path(cases.api.__file__).parent
    copy = shutil.copytree(source, scratch / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in [scratch / "home", *(module.with_name("__pycache__") for module in copy.rglob("__init__.py"))]:
        blocked.touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), scratch / "home")
    return [first_mask(folder, scratch, PYTHONPATH=scratch, TMPDIR=scratch, **places) for _ in range(2)][1]


def in_dock(folder, scratch):
    """From the last stroke. It needs a screen, or xvfb-run."""
    script = Path(__file__).with_name("first_strokes.py")
    _, peak, printed = run(sys.executable, script, NUMBA_CACHE_DIR=scratch, SUPERPIXEL_CRF_AUTOSAVE=scratch)
    return float(printed), peak, ""


STARTS = {
    "help": lambda folder, scratch: best_of_five(COMMAND, "--help"),
    "import": lambda folder, scratch: best_of_five(sys.executable, "-c", "import napari_superpixel_crf"),
    "first-mask-compiled": lambda folder, scratch: job("make_mask", folder),
    "first-mask-empty-cache": lambda folder, scratch: job("make_mask", folder, NUMBA_CACHE_DIR=scratch),
    "predict-compiled": lambda folder, scratch: min(first_mask(folder, scratch) for _ in range(3)),
    "predict-empty-cache": lambda folder, scratch: first_mask(folder, scratch, NUMBA_CACHE_DIR=scratch),
    "predict-read-only-again": read_only_again,
    "dock-empty-cache": in_dock,
}


def start_case(name, folders):
    with tempfile.TemporaryDirectory() as scratch:
        seconds, peak, _ = STARTS[name](folders[0], Path(scratch))
    return f"{seconds:.2f}", f"{peak:,.0f}"


def main(words, tenfold, scratch):
    folders = [scratch / size for size in ("small", "tenfold" if tenfold else "large")]
    for folder in folders:
        folder.mkdir()
        job("write_inputs", folder, *SIZES[folder.name])
        plane, tile, volume = (" x ".join(map(str, shape)) for shape in SIZES[folder.name])
        print(f"- {folder.name.capitalize()}: RGB nuclei {plane}, textures {tile}, PET-CT {volume}")
    columns = [f"{folder.name.capitalize()} (s)" for folder in folders]
    for group, titles, names, measure in (
        ("api", ("API", *columns), cases.CASES, api_case),
        ("cli", ("Command line", *columns), COMMANDS, cli_case),
        ("start", ("From a new process", "Small (s)"), () if tenfold else STARTS, start_case),
    ):
        if chosen := [name for name in names if not words or any(word in f"{group}-{name}" for word in words)]:
            print_heading(*titles, "Peak memory (MB)")
            for name in chosen:
                print_row(name, *measure(name, folders))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--tenfold", action="store_true", help="in place of the large inputs")
    with tempfile.TemporaryDirectory() as place:
        main(**vars(parser.parse_args()), scratch=Path(place))
