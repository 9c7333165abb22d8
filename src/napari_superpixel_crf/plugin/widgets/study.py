"""The Study tab, and the notice about unsaved work that shows above all tabs."""

import time
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QGroupBox, QLineEdit, QListWidget, QVBoxLayout, QWidget

from ...project import SUFFIX, Entry
from ..controller import Controller
from ..document import Document
from ..study import Study
from ..study_files import StudyFiles
from .dialogs import ask_folder, confirm
from .files import FileChooser
from .parts import button, note, row, tooltip

_PROJECTS = f"Superpixel CRF project (*{SUFFIX})"


class StudyPanel(QWidget):
    unsaved_changed = Signal(bool)

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.study = study = Study(controller)
        self.files = files = StudyFiles(study)
        self._chooser = FileChooser(self)
        self._rows: list[Document | Entry] = []
        self._shown: object = None
        self._is_unsaved = False

        self.add_layers = button("Add layers", "Put every image layer in the study.", study.add_layers)
        self.add_folder = button(
            "Add folder…",
            "Put a folder's images in the study. Each is read when you go to it.",
            lambda: ask_folder(self, "Folder of images", study.add_folder),
        )
        self.axes = QLineEdit()
        self.axes.setPlaceholderText("Axes of the files, if they do not say")
        self.axes.setToolTip(tooltip("Such as ZYX, CYX or TYX. It counts for folders that you add or apply to."))
        self.axes.textChanged.connect(lambda text: setattr(study, "axes", text.strip().upper() or None))
        self.list = QListWidget()
        self.list.setToolTip(tooltip("Click an image to work on it. The strokes of all of them train one model."))
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setFixedHeight(150)
        for signal in (self.list.itemClicked, self.list.itemActivated):
            signal.connect(lambda item: self._go(self._rows[self.list.row(item)]))
        self.previous = button("Previous", "Go to the image above.", lambda: study.step(-1))
        self.next = button("Next", "Go to the image below.", lambda: study.step(1))
        self.remove = button("Remove", "Take the chosen image out. Its strokes are set aside.", self._remove)
        self.rank = button(
            "Least certain first", "Order the images by the model's doubt, and go to the top.", study.rank
        )
        self.apply = button(
            "Apply to folder…",
            "Choose a folder of images, then one for their masks, objects and table.",
            lambda: ask_folder(self, "Folder of images", self._ask_output),
        )
        self.project_name = note()
        self.new = button("New study", "Start again with no files or strokes. Unsaved work is offered back.", files.new)
        self.open = button("Open…", "Open a project.", lambda: self._chooser.open(_PROJECTS, files.open))
        self.save = button("Save", "Save strokes, edits, classes, settings and image paths.", self._save)
        self.save_as = button("Save as…", "Save the project under another name.", self._save_as)
        self.relink = button(
            "Relink moved images…",
            "Choose the folder that now holds the images.",
            lambda: ask_folder(self, "Folder that holds the moved images", files.relink),
        )

        images = QVBoxLayout(images_box := QGroupBox("Images"))
        images.addLayout(row(self.add_layers, self.add_folder))
        images.addWidget(self.axes)
        images.addWidget(self.list)
        images.addLayout(row(self.previous, self.next, self.remove))
        images.addLayout(row(self.rank, self.apply))
        project = QVBoxLayout(project_box := QGroupBox("Project"))
        project.addWidget(self.project_name)
        project.addLayout(row(self.open, self.save, self.save_as))
        project.addLayout(row(self.new, self.relink))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(images_box)
        layout.addWidget(project_box)
        for name in ("strokes", "documents", "document", "options"):
            controller.events[name].connect(self._forget_rows)

    def refresh(self) -> None:
        controller, study = self._controller, self.study
        shown = tuple(study.waiting), study.doubts, controller.document and controller.document.name
        if shown != self._shown:
            self._shown, self._rows = shown, [*study.documents, *study.waiting]
            self._fill()
        has_model = controller.outcome is not None and controller.outcome.model.is_fitted
        for widget in (self.previous, self.next):
            widget.setEnabled(len(study.library.documents) > 1)
        for widget in (self.rank, self.apply):
            widget.setEnabled(has_model)
        self.remove.setEnabled(bool(self._rows))
        path, is_unsaved = self.files.path, self.files.is_unsaved
        name = path.name + " · unsaved changes" * is_unsaved if path else "Not saved yet. Strokes are autosaved."
        self.project_name.setText(name)
        if is_unsaved != self._is_unsaved:
            self._is_unsaved = is_unsaved
            self.unsaved_changed.emit(is_unsaved)

    def _forget_rows(self) -> None:
        self._shown = None

    def _fill(self) -> None:
        is_stale = self.study.doubts_are_stale
        texts = [self._describe(one, is_stale) for one in self._rows]
        if texts != [item.text() for item in map(self.list.item, range(self.list.count())) if item]:
            self.list.clear()
            self.list.addItems(texts)
        if (document := self._controller.document) in self._rows:
            self.list.setCurrentRow(self._rows.index(document))

    def _describe(self, one: Document | Entry, is_stale: bool) -> str:
        if isinstance(one, Entry):
            return f"{one.name} · {'image missing' if one.in_use else 'set aside'}"
        notes = ["painted"] * bool(one.examples())
        if one in self.study.doubts:
            notes.append(f"{self.study.doubts[one].uncertainty:.0%} unsure" + " (outdated)" * is_stale)
        return " · ".join([one.name, *notes])

    def _go(self, one: Document | Entry) -> None:
        if isinstance(one, Entry):
            self.files.bring_back(one)
        else:
            self.study.open(one, self.study.doubts[one].frame if one in self.study.doubts else one.time)

    def _remove(self) -> None:
        if self.list.currentRow() < 0:
            return
        if isinstance(one := self._rows[self.list.currentRow()], Document):
            self.study.remove(one)
            return
        question = f"Forget {one.name} and its strokes? This cannot be undone."
        confirm(self, "Remove", question, partial(self.files.forget, one))

    def _save(self) -> None:
        if self.files.path is None:
            self._save_as()
        else:
            self.files.save(self.files.path)

    def _save_as(self) -> None:
        self._chooser.save(self.files.path.name if self.files.path else f"study{SUFFIX}", _PROJECTS, self.files.save)

    def _ask_output(self, source: Path) -> None:
        ask_folder(self, "Folder for the results, old or new", partial(self._apply, source), may_be_new=True)

    def _apply(self, source: Path, output: Path) -> None:
        question = f"{output} has earlier results under the same names. Replace them? This cannot be undone."
        replace = partial(self.study.apply, source, output, overwrite=True)
        self.study.apply(source, output, on_clash=partial(confirm, self, "Replace results", question, replace))


class StudyNotice(QWidget):
    """Offers unsaved work back, and says when autosave fails. It is hidden otherwise."""

    def __init__(self, files: StudyFiles) -> None:
        super().__init__()
        self._files = files
        self.text = note()
        self.text.setStyleSheet("border-left: 3px solid #ffb000; padding-left: 4px")
        self.restore = button("Restore", "Go on with that work.", lambda: files.restore(files.offers[0]))
        self.discard = button("Discard", "Stop offering that work.", lambda: files.discard(files.offers[0]))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.text)
        layout.addLayout(row(self.restore, self.discard))

    def refresh(self) -> None:
        offers, lines = self._files.offers, [self._files.warning]
        if offers:
            names, when = offers[0].names, time.strftime("%d %b, %H:%M", time.localtime(offers[0].modified))
            more = f" and {len(names) - 1} more" * (len(names) > 1)
            lines.append(f"Unsaved strokes from {when}: {''.join(names[:1]):.30}{more}.")
        self.text.setText(" ".join(lines).strip())
        for widget in (self.restore, self.discard):
            widget.setVisible(bool(offers))
        self.setVisible(any(lines))
