"""The parts of the "SPCM" dock, put together."""

from napari.components import ViewerModel

from .._subject import Subject
from .._workspace import Workspace
from .classifying import Classifying
from .collection import CollectionChooser
from .describing import Describing
from .finding import Finding


class SpcmController:
    def __init__(self, viewer: ViewerModel, autosave: bool = False) -> None:
        """With `autosave`, the classifier and the dictionary are kept for the next start, and brought back."""
        self.viewer = viewer
        self.workspace = Workspace(viewer, "SPCM", "Choose an image and press Describe.")
        self.jobs = self.workspace.jobs
        self.subject = Subject(self.workspace, topmost=True)
        self.collection = CollectionChooser(self.workspace, self.subject)
        self.describing = Describing(self.workspace, self.subject, self.collection, autosave)
        self.classifying = Classifying(self.workspace, self.subject, self.collection, autosave)
        self.finding = Finding(self.workspace, self.subject, self.collection)
        self.subject.follow_layers()
