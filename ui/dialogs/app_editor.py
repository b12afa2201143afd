"""The actions and dialogs that rename, merge and split applications. Each change can be undone."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from netappmine.engine.interface import ApplicationInterface
from netappmine.model.app_aliases import MAX_NAME_LENGTH
from netappmine.model.applications import ALL_APPS, UNKNOWN_APP
from netappmine.model.roster import RosterNode
from netappmine.presentation.formatting import escape_control_characters
from netappmine.presentation.roster import MERGE_NOTICE, format_merge, format_rename, format_split
from ui.data_source import DataSource
from ui.dialogs.prompts import FormDialog
from ui.widgets import icons
from ui.widgets.check_list import CheckList
from ui.widgets.controls import create_action
from ui.widgets.labels import WrappingLabel
from ui.widgets.result_bar import ActionResult

DIALOG_WIDTH = 440


class AppEditor(QObject):
    app_replaced = Signal(str, str)
    """Carries the name of an application that was renamed, and its new name."""

    def __init__(self, source: DataSource, page: QWidget) -> None:
        super().__init__(page)
        self._source = source
        self._page = page
        self._node: RosterNode | None = None
        self._merge_targets: list[RosterNode] = []
        self.rename_action = create_action(page, "&Rename…", self._open_rename_dialog, "F2")
        self.merge_action = create_action(page, "&Merge into…", self._open_merge_dialog)
        self.split_action = create_action(page, "&Split…", self._open_split_dialog)
        self.edit_actions = [self.rename_action, self.merge_action, self.split_action]

    def set_current_node(self, node: RosterNode, all_nodes: Sequence[RosterNode]) -> None:
        """Make the actions apply to `node`, and enable those that can."""
        self._node = node
        self._merge_targets = [other for other in all_nodes if _is_editable(other) and other.app != node.app]
        self.rename_action.setEnabled(_is_editable(node))
        self.merge_action.setEnabled(_is_editable(node) and bool(self._merge_targets))
        self.split_action.setEnabled(bool(node.merged_apps))

    def _open_rename_dialog(self) -> None:
        node = self._node
        assert node
        original_name = node.original_name or node.app
        name_edit = QLineEdit(node.app, placeholderText=original_name, maxLength=MAX_NAME_LENGTH)
        name_edit.selectAll()
        help_text = f"Its rules, verdicts and findings stay with it. An empty name restores {original_name}."
        dialog = self._create_dialog(f"Rename {node.label}", "Rename", "&Name", name_edit, help_text)
        dialog.accepted.connect(lambda: self._rename_app(node.app, name_edit.text().strip() or None))
        dialog.open()

    def _open_merge_dialog(self) -> None:
        """The first choice is the application whose name is most similar to the current one's."""
        node = self._node
        assert node
        targets = sorted(self._merge_targets, key=lambda target: target.label.casefold())
        target_box = QComboBox()
        for target in targets:
            target_box.addItem(icons.get_app_icon(target.app), escape_control_characters(target.label))
        match_sizes = [SequenceMatcher(None, node.app, target.app).find_longest_match().size for target in targets]
        target_box.setCurrentIndex(match_sizes.index(max(match_sizes)))
        help_text = f"Both are then listed as one application. {MERGE_NOTICE}"
        dialog = self._create_dialog(f"Merge {node.label}", "Merge", "&Into", target_box, help_text)
        dialog.accepted.connect(lambda: self._merge_apps({node.app: targets[target_box.currentIndex()].app}))
        dialog.open()

    def _open_split_dialog(self) -> None:
        node = self._node
        assert node
        app_list = CheckList("Merged applications")
        app_list.set_values(node.merged_apps)
        help_text = "The checked applications are listed separately again."
        dialog = self._create_dialog(f"Split {node.label}", "Split", "&Merged", app_list, help_text)
        app_list.itemChanged.connect(lambda: dialog.ok_button.setEnabled(bool(app_list.get_checked_values())))
        dialog.accepted.connect(lambda: self._split_apps(app_list.get_checked_values()))
        dialog.open()

    def _create_dialog(self, title: str, ok_text: str, label: str, field: QWidget, help_text: str) -> FormDialog:
        dialog = FormDialog(self._page, ok_text, ok_text)
        dialog.setMinimumWidth(DIALOG_WIDTH)
        dialog.form_layout.addRow(WrappingLabel(title, bold=True))
        dialog.add_field(label, field)
        dialog.form_layout.addRow(WrappingLabel(help_text))
        field.setFocus()
        return dialog

    def _rename_app(self, app: str, requested_name: str | None) -> None:
        def handle_result(new_name: str) -> None:
            self.app_replaced.emit(app, new_name)
            undo = partial(self._rename_app, new_name, app) if new_name != app else None
            self._source.set_scope(self._source.scope)  # every page shows names
            self._source.report_result(ActionResult(format_rename(app, new_name), undo))

        self._source.client.run_action(handle_result, ApplicationInterface.rename_app, app, requested_name)

    def _merge_apps(self, targets_by_app: dict[str, str]) -> None:
        apps = list(targets_by_app)
        undo = partial(self._split_apps, apps)
        result = ActionResult(format_merge(apps, targets_by_app[apps[-1]]), undo)
        self._source.client.run_action(
            lambda _: self._source.report_result(result), ApplicationInterface.merge_apps, targets_by_app
        )

    def _split_apps(self, apps: Sequence[str]) -> None:
        def handle_result(targets_by_app: dict[str, str]) -> None:
            undo = partial(self._merge_apps, targets_by_app)
            self._source.report_result(ActionResult(format_split(apps), undo))

        self._source.client.run_action(handle_result, ApplicationInterface.split_apps, apps)


def _is_editable(node: RosterNode) -> bool:
    return node.is_stored and node.app not in (ALL_APPS, UNKNOWN_APP.name)
