"""Write the list of the kernels that a first mask calls: python tests/first_kernels.py"""

import sys

import numba
import pytest
from numba.extending import is_jitted

from napari_superpixel_crf import Localizer, _parallel
from napari_superpixel_crf._compiling.listed import LIST, PACKAGE, name_of
from napari_superpixel_crf.samples import immunohistochemistry, synthetic_nuclei


def first_masks():
    for sample in (synthetic_nuclei(), immunohistochemistry()):
        result = Localizer().fit([sample.image], [sample.strokes]).predict(sample.image, sample.strokes)
        assert result.objects.any()


def called_kernels():
    """A line for each kernel and its argument types, in the order of their first call from Python."""
    lines = {}

    def noting(kernel):
        def call(*arguments):
            lines.setdefault(f"{name_of(kernel)} {tuple(map(numba.typeof, arguments))!r}")
            return kernel(*arguments)

        return call

    first_masks()  # a kernel must be compiled before those that it calls are replaced
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_parallel, "N_THREADS", 1)
        for module in [module for name, module in sys.modules.items() if name.startswith(PACKAGE)]:
            for name, value in list(vars(module).items()):
                if is_jitted(value):
                    patch.setattr(module, name, noting(value))
        first_masks()
    return list(lines)


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in called_kernels()), encoding="utf-8")
