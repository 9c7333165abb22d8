"""The "Project" tab, and the notice about unsaved work that shows above all tabs."""

import time
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QWidget

from ...project import SUFFIX, Entry
from .._painting.controller import AnyController
from .._painting.open_entry import OpenEntry
from .._painting.project_files import ProjectFiles
from ..controller import Controller
from .dialogs import ask_folder, confirm, folder_button, open_button, save_button
from .parts import axes_field, button, column, group, note, row, tooltip

_PROJECTS = f"Superpixel CRF project (*{SUFFIX})"


class ProjectPanel(QWidget):
    """A dock's own `buttons` go below the list of images."""

    def __init__(self, controller: AnyController, *buttons: QWidget) -> None:
        super().__init__()
        self._controller = controller
        self._images = images = controller.images
        self._files = files = controller.files
        self._rows: list[OpenEntry | Entry] = []
        self._shown: object = None

        self.add_layers = button("Add layers", "Put every image layer in the project.", images.add_layers)
        self.add_folder = folder_button(
            "Add folder…",
            "Put a folder's images in the project. Each is read when you go to it.",
            "Folder of images",
            images.add_folder,
        )
        self.axes = axes_field(
            "Axes of the files, if they do not say",
            "Such as ZYX, CYX or TYX. It counts for folders that you add or apply to.",
            images.axes,
            partial(setattr, images, "axes"),
        )
        self.list = QListWidget()
        self.list.setToolTip(tooltip("Click an image to work on it. The strokes of all of them train one model."))
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        for signal in (self.list.itemClicked, self.list.itemActivated):
            signal.connect(lambda item: self._go(self._rows[self.list.row(item)]))
        self.previous = button("Previous", "Go to the image above.", lambda: images.step(-1))
        self.next = button("Next", "Go to the image below.", lambda: images.step(1))
        self.remove = button("Remove", "Take the chosen image out. Its strokes are set aside.", self._remove)
        self.apply = folder_button(
            "Apply to folder…",
            "Choose a folder of images, then one for their results and a table.",
            "Folder of images",
            self._ask_output,
        )
        self.project_name = note()
        self.new = button(
            "New project", "Start again with no files or strokes. Unsaved work is offered back.", files.new
        )
        self.open = open_button("Open…", "Open a project.", _PROJECTS, files.open)
        self.save = button("Save", "Save all that is on screen, with the paths of the images.", self._save)
        self.save_as = save_button(
            "Save as…",
            "Save the project under another name.",
            lambda: files.path.name if files.path else f"project{SUFFIX}",
            _PROJECTS,
            files.save,
        )
        self.relink = folder_button(
            "Relink moved images…",
            "Choose the folder that now holds the images.",
            "Folder that holds the moved images",
            files.relink,
        )

        adding = row(self.add_layers, self.add_folder)
        stepping = row(self.previous, self.next, self.remove)
        saving = row(self.open, self.save, self.save_as)
        listed = group("Images", adding, self.axes, self.list, stepping, row(*buttons, self.apply), stretch=self.list)
        kept = group("Project file", self.project_name, saving, row(self.new, self.relink))
        self.setLayout(column(listed, kept, stretch=listed))
        events = controller.loop.events
        for change in (events.strokes, events.edits, events.entries, events.entry, events.options):
            change.connect(self._forget_rows)

    def refresh(self) -> None:
        controller = self._controller
        images = self._images
        shown = tuple(images.waiting), images.ranks, controller.entry and controller.entry.name
        if shown != self._shown:
            self._shown = shown
            self._rows = [*images.entries, *images.waiting]
            self._fill()
        for widget in (self.previous, self.next):
            widget.setEnabled(len(images.project.entries) > 1)
        self.apply.setEnabled(controller.loop.has_result)
        self.remove.setEnabled(bool(self._rows))
        path = self._files.path
        is_unsaved = self._files.is_unsaved
        name = path.name + " · unsaved changes" * is_unsaved if path else "Not saved yet. Strokes are autosaved."
        self.project_name.setText(name)

    def _forget_rows(self) -> None:
        self._shown = None

    def _fill(self) -> None:
        is_stale = self._images.ranks_are_stale
        texts = [self._describe(one, is_stale) for one in self._rows]
        if texts != [item.text() for item in map(self.list.item, range(self.list.count())) if item]:
            self.list.clear()
            self.list.addItems(texts)
        if (entry := self._controller.entry) in self._rows:
            self.list.setCurrentRow(self._rows.index(entry))

    def _describe(self, one: OpenEntry | Entry, is_stale: bool) -> str:
        if isinstance(one, Entry):
            return f"{one.name} · {'image missing' if one.in_use else 'set aside'}"
        marks = one.all_marks().values()
        is_done = bool(marks) and all(own.locks.done for own in marks)
        notes = ["done" if is_done else "painted" if any(own.teaches for own in marks) else "imported"] * bool(marks)
        if one in self._images.ranks:
            notes.append(f"doubt {self._images.ranks[one].uncertainty:.2f}" + " (outdated)" * is_stale)
        return " · ".join([one.name, *notes])

    def _go(self, one: OpenEntry | Entry) -> None:
        if isinstance(one, Entry):
            self._files.bring_back(one)
        else:
            self._images.open(one, self._images.ranks[one].frame if one in self._images.ranks else one.time)

    def _remove(self) -> None:
        if self.list.currentRow() < 0:
            return
        if isinstance(one := self._rows[self.list.currentRow()], OpenEntry):
            self._images.remove(one)
            return
        question = f"Forget {one.name} and its strokes? This cannot be undone."
        confirm(self, "Remove", question, partial(self._files.forget, one))

    def _save(self) -> None:
        if self._files.path is None:
            self.save_as.click()
        else:
            self._files.save(self._files.path)

    def _ask_output(self, source: Path) -> None:
        ask_folder(self, "Folder for the results, old or new", partial(self._apply, source), may_be_new=True)

    def _apply(self, source: Path, output: Path) -> None:
        question = f"{output} has earlier results under the same names. Replace them? This cannot be undone."
        replace = partial(self._images.apply, source, output, overwrite=True)
        self._images.apply(source, output, on_clash=partial(confirm, self, "Replace results", question, replace))


class LocalizeProjectPanel(ProjectPanel):
    _controller: Controller

    def __init__(self, controller: Controller) -> None:
        images = controller.images
        self.rank = button(
            "Least certain first", "Order the images by the model's uncertainty, and go to the top.", images.rank
        )
        super().__init__(controller, self.rank)

    def refresh(self) -> None:
        super().refresh()
        self.rank.setEnabled(self._controller.loop.has_result)


class ProjectNotice(QWidget):
    """Offers unsaved work back, and says when autosave fails. It is hidden otherwise."""

    def __init__(self, files: ProjectFiles) -> None:
        super().__init__()
        self._files = files
        self.text = note()
        self.text.setStyleSheet("border-left: 3px solid #ffb000; padding-left: 4px")
        self.restore = button("Restore", "Go on with that work.", lambda: files.restore(files.offers[0]))
        self.discard = button("Discard", "Stop offering that work.", lambda: files.discard(files.offers[0]))
        self.setLayout(column(self.text, row(self.restore, self.discard)))

    def refresh(self) -> None:
        offers = self._files.offers
        lines = [self._files.warning]
        if offers:
            names = offers[0].names
            when = time.strftime("%d %b, %H:%M", time.localtime(offers[0].modified))
            more = f" and {len(names) - 1} more" * (len(names) > 1)
            lines.append(f"Unsaved strokes from {when}: {''.join(names[:1]):.30}{more}.")
        self.text.setText(" ".join(lines).strip())
        for widget in (self.restore, self.discard):
            widget.setVisible(bool(offers))
        self.setVisible(any(lines))
