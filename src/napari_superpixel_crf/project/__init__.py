"""A project: many images with their strokes and edits, and the file that keeps them."""

from ._content import Entry, Marks, Project
from ._storage import SUFFIX, load_project, save_project

__all__ = ["SUFFIX", "Entry", "Marks", "Project", "load_project", "save_project"]
