"""The dialogs that create a block rule or a lock. Both preview what the rule would have blocked in the history."""

from collections.abc import Callable, Mapping, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox, QWidget

from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.rule_conditions import parse_country_code, parse_interface_pattern, parse_rule_destination
from netappmine.concepts.time_units import DAY, HOUR
from netappmine.engine.interface import FirewallInterface
from netappmine.model.purposes import PURPOSES, Purpose, get_group_purposes
from netappmine.model.rules import Rule, RulePreview
from netappmine.presentation.formatting import escape_control_characters, format_sentence
from netappmine.presentation.rules import (
    format_consequences,
    format_essentials_warning,
    format_rule,
    format_rule_preview,
)
from ui.dialogs.prompts import FormDialog
from ui.query_client import QueryClient
from ui.rule_targets import ANY_DESTINATION, RuleTarget
from ui.widgets.check_list import CheckList
from ui.widgets.labels import WrappingLabel

DURATIONS = {"Until I remove it": 0, "For an hour": HOUR, "For a day": DAY, "For a week": 7 * DAY}
DIRECTIONS = {"Both ways": "", "Outbound": "out", "Inbound": "in"}
ANY_DESTINATION_TEXT = "Anywhere"
LOCK_HELP_TEXT = "{app} may go on using what is checked. Everything else is blocked."
MAX_PORT = 65535
MAX_CONSEQUENCES = 3
VISIBLE_PURPOSE_COUNT = 4


class RuleDialog(FormDialog):
    """The OK button is enabled only once the query worker has validated and previewed the current draft."""

    def __init__(self, parent: QWidget, title: str, client: QueryClient, on_accept: Callable[[Rule], object]) -> None:
        super().__init__(parent, title, ok_text=title)
        self._client = client
        self._draft_rule = Rule()
        self.duration_box = create_combo_box(DURATIONS)
        self.preview_label = WrappingLabel()
        self.preview_label.setMinimumHeight(4 * self.fontMetrics().height())
        self.preview_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.ok_button.setDefault(True)
        self.finished.connect(lambda: client.cancel_query(self._show_preview))
        self.accepted.connect(lambda: on_accept(self._build_rule()))

    def _build_rule(self) -> Rule:
        duration = self.duration_box.currentData()
        if duration is None:
            return self._draft_rule
        return self._draft_rule._replace(
            time=get_current_timestamp(), until=get_current_timestamp() + duration if duration else 0
        )

    def _request_preview(self, rule: Rule) -> None:
        self.ok_button.setEnabled(False)
        self._client.try_query(self._show_preview, self._show_error, FirewallInterface.draft_rule, rule)

    def _show_preview(self, draft: tuple[Rule, RulePreview]) -> None:
        self._draft_rule, preview = draft
        preview_text = _format_preview(preview) if self._draft_rule.can_block else ""
        self._set_preview_text(f"{format_rule(self._draft_rule)}. {preview_text}")
        self.ok_button.setEnabled(True)

    def _set_preview_text(self, text: str) -> None:
        """Enlarge the dialog if `text` needs it, which Qt does not do for a wrapping label."""
        self.preview_label.setText(text)
        label_height = self.preview_label.heightForWidth(self.preview_label.width())
        self.preview_label.setMinimumHeight(max(label_height, self.preview_label.minimumHeight()))

    def _show_error(self, message: str) -> None:
        self._client.cancel_query(self._show_preview)
        self.ok_button.setEnabled(False)
        self.preview_label.setText(format_sentence(message))


class BlockDialog(RuleDialog):
    def __init__(
        self,
        parent: QWidget,
        client: QueryClient,
        target: RuleTarget,
        *,
        other_apps: Sequence[str],
        list_names: Sequence[str],
        on_accept: Callable[[Rule], object],
    ) -> None:
        """`target` provides the defaults, and `other_apps` and `list_names` further choices.

        If `target` has no destinations, the first of `list_names` is the default destination.
        """
        super().__init__(parent, "Block", client, on_accept)
        self._edited_rule = Rule()
        self._list_names_by_text = {_format_list_choice(name): name for name in list_names}
        self.app_box = create_combo_box(
            {app: app for app in target.apps} | {"Every application": None} | {app: app for app in other_apps}
        )
        destination_texts = [destination or ANY_DESTINATION_TEXT for destination in target.destinations]
        self.destination_box = create_combo_box(
            dict.fromkeys([*destination_texts, *self._list_names_by_text, ANY_DESTINATION_TEXT])
        )
        self.destination_box.setEditable(True)
        self.destination_box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.purpose_box = create_combo_box({"Any": ""} | {info.label: purpose for purpose, info in PURPOSES.items()})
        self.country_edit = QLineEdit(placeholderText="Any, or a code such as US")
        self.interface_edit = QLineEdit(placeholderText="None, or a VPN's, such as wg0")
        self.port_box = QSpinBox(maximum=MAX_PORT, value=target.port)
        self.port_box.setSpecialValueText("Any")
        self.direction_box = create_combo_box(DIRECTIONS)
        self.direction_box.setCurrentIndex(self.direction_box.findData(target.direction))
        self.add_field("&Application", self.app_box)
        self.add_field("&Destination", self.destination_box)
        self.add_field("P&urpose", self.purpose_box)
        self.add_field("C&ountry", self.country_edit)
        self.add_field("&Except on interface", self.interface_edit)
        self.add_field("&Port", self.port_box)
        self.add_field("D&irection", self.direction_box)
        self.add_field("&How long", self.duration_box)
        self.form_layout.addRow(self.preview_label)
        for signal in (
            self.app_box.currentIndexChanged,
            self.destination_box.currentTextChanged,
            self.purpose_box.currentIndexChanged,
            self.country_edit.textChanged,
            self.interface_edit.textChanged,
            self.port_box.valueChanged,
            self.direction_box.currentIndexChanged,
        ):
            signal.connect(self._update_preview)
        self._update_preview()

    def switch_to_exception(self) -> None:
        """Create a rule that allows what it matches, whatever other rules block."""
        self._edited_rule = Rule(is_exception=True)
        self.setWindowTitle("Add an exception")
        self.ok_button.setText("Always allow")
        self.form_layout.setRowVisible(self.interface_edit, False)
        self._update_preview()

    def load_rule(self, rule: Rule) -> None:
        """Edit `rule` instead of creating one. The constructor's `target` must have its other conditions."""
        self._edited_rule = rule
        self.setWindowTitle("Edit the rule")
        self.ok_button.setText("Save")
        if rule.list_name and not rule.to:
            self.destination_box.setCurrentText(_format_list_choice(rule.list_name))
        self.purpose_box.setCurrentIndex(self.purpose_box.findData(rule.purpose))
        self.country_edit.setText(rule.country)
        self.interface_edit.setText(rule.except_interface)
        self.duration_box.insertItem(0, "Unchanged", None)
        self.duration_box.setCurrentIndex(0)
        self._update_preview()

    def _update_preview(self) -> None:
        try:
            rule = self._read_fields()
        except ValueError as error:
            self._show_error(str(error))
            return
        if rule.app or rule.has_conditions:
            self._request_preview(rule)
        else:
            self._show_error("choose an application, a destination or another condition")

    def _read_fields(self) -> Rule:
        """Raise `ValueError` if a field's text is invalid."""
        edited_rule = self._edited_rule
        app = self.app_box.currentData()
        text = self.destination_box.currentText().strip()
        has_destination = text not in ("", ANY_DESTINATION_TEXT, *self._list_names_by_text)
        # The destination box cannot show both a destination and a list.
        hidden_list_name = edited_rule.list_name if edited_rule.to and has_destination else ""
        country = self.country_edit.text().strip()
        interface = self.interface_edit.text().strip()
        return edited_rule._replace(
            app=app,
            app_key=edited_rule.app_key if app == edited_rule.app else None,
            to=parse_rule_destination(text) if has_destination else ANY_DESTINATION,
            list_name=self._list_names_by_text.get(text, hidden_list_name),
            purpose=self.purpose_box.currentData(),
            country=country and parse_country_code(country),
            except_interface=interface and parse_interface_pattern(interface),
            port=self.port_box.value(),
            direction=self.direction_box.currentData(),
        )


class LockDialog(RuleDialog):
    """Lists the destinations that `app` has used. The lock allows those that stay checked."""

    def __init__(self, parent: QWidget, client: QueryClient, app: str, on_accept: Callable[[Rule], object]) -> None:
        super().__init__(parent, "Lock", client, on_accept)
        self._app = app
        self.entry_list = CheckList("What it may still use")
        self.by_host_box = QCheckBox("Allow single h&osts instead of whole domains")
        self.purpose_list = _create_purpose_list(())
        self.form_layout.addRow(WrappingLabel(LOCK_HELP_TEXT.format(app=app)))
        self.form_layout.addRow(self.entry_list)
        self.form_layout.addRow(self.by_host_box)
        self.add_field("&Always block", self.purpose_list)
        self.add_field("&How long", self.duration_box)
        self.form_layout.addRow(self.preview_label)
        self.entry_list.itemChanged.connect(self.preview_label.clear)  # the preview assumes that all are checked
        self.by_host_box.toggled.connect(self._update_preview)
        self.purpose_list.itemChanged.connect(self._update_preview)
        self._update_preview()

    def _update_preview(self) -> None:
        excluded_purposes = _get_checked_purposes(self.purpose_list)
        self.preview_label.setText("Reading what it has used…")
        self._request_preview(
            Rule(self._app, allowed=(), lock_by_host=self.by_host_box.isChecked(), excluded_purposes=excluded_purposes)
        )

    def _show_preview(self, draft: tuple[Rule, RulePreview]) -> None:
        self._draft_rule, preview = draft
        self.entry_list.set_values(self._draft_rule.allowed or ())
        is_complete = self.entry_list.get_checked_values() == self._draft_rule.allowed
        self._set_preview_text(_format_preview(preview) if is_complete else "")
        self.ok_button.setEnabled(True)

    def _build_rule(self) -> Rule:
        return super()._build_rule()._replace(allowed=self.entry_list.get_checked_values())


class LockEditDialog(FormDialog):
    """Removes entries from an existing lock, and changes the purposes that it blocks."""

    def __init__(self, parent: QWidget, lock: Rule, on_accept: Callable[[Rule], object]) -> None:
        super().__init__(parent, "Edit the lock", "Save")
        self._lock = lock
        self.entry_list = CheckList("What it may still use")
        self.entry_list.set_values(lock.allowed or ())
        self.purpose_list = _create_purpose_list(lock.excluded_purposes)
        self.form_layout.addRow(WrappingLabel(LOCK_HELP_TEXT.format(app=lock.app)))
        self.form_layout.addRow(self.entry_list)
        self.add_field("&Always block", self.purpose_list)
        self.accepted.connect(lambda: on_accept(self._build_rule()))

    def _build_rule(self) -> Rule:
        return self._lock._replace(
            allowed=self.entry_list.get_checked_values(), excluded_purposes=_get_checked_purposes(self.purpose_list)
        )


def _create_purpose_list(checked_purposes: Sequence[Purpose]) -> CheckList:
    purpose_list = CheckList("Purposes to block")
    purpose_list.add_values(
        dict.fromkeys([*get_group_purposes("tracking"), *PURPOSES]), checked_values=checked_purposes
    )
    purpose_list.setFixedHeight(VISIBLE_PURPOSE_COUNT * purpose_list.sizeHintForRow(0))
    return purpose_list


def _get_checked_purposes(purpose_list: CheckList) -> tuple[Purpose, ...]:
    checked_values = purpose_list.get_checked_values()
    return tuple(purpose for purpose in PURPOSES if purpose in checked_values)


def create_combo_box(values_by_text: Mapping[str, object]) -> QComboBox:
    combo_box = QComboBox(minimumContentsLength=30)
    combo_box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for text, value in values_by_text.items():
        combo_box.addItem(escape_control_characters(text), value)
    return combo_box


def _format_list_choice(list_name: str) -> str:
    return escape_control_characters(f"The list {list_name}")


def _format_preview(preview: RulePreview) -> str:
    sentences = [
        format_rule_preview(preview),
        format_essentials_warning(preview),
        *format_consequences(preview, MAX_CONSEQUENCES),
    ]
    return " ".join(sentence.strip() for sentence in sentences if sentence)
