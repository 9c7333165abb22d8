"""Compiling kernels once: where they are kept, and the processes that compile them on the other cores."""
