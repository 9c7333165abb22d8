"""A project: many images with their strokes and corrections, and the file that keeps them."""

from ._content import Entry, Marks, Project
from ._pairs import export_finished
from ._storage import SUFFIX, load_project, save_project

__all__ = ["SUFFIX", "Entry", "Marks", "Project", "export_finished", "load_project", "save_project"]
