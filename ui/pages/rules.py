"""The Rules page: the rules, and the lists of trackers and threats, with what each has blocked."""

from functools import partial

from PySide6.QtWidgets import QCheckBox

from netappmine.concepts.clock import get_current_timestamp
from netappmine.daemon.ipc.monitor_protocol import SuspendRules
from netappmine.engine.interface import BlocklistInterface
from netappmine.model.applications import ALL_APPS
from netappmine.model.lists import ListInfo
from netappmine.model.rules import Rule
from netappmine.presentation.formatting import format_list, format_timestamp
from netappmine.presentation.lists import format_entry_counts, format_list_summary, format_skip_reasons
from netappmine.presentation.rules import format_rule
from ui.data_source import DataSource
from ui.dialogs.add_list import AddListDialog
from ui.dialogs.prompts import request_confirmation
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.new_programs import NewProgramsPanel
from ui.pages.page import ConnectionFilter, Page
from ui.pages.rule_table import RuleTable
from ui.rule_targets import ANY_DESTINATION, RuleTarget
from ui.widgets import icons
from ui.widgets.colors import ColorRole
from ui.widgets.controls import create_action, create_button
from ui.widgets.labels import WrappingLabel
from ui.widgets.layout import Card, create_column, create_row, create_tabs, set_tab_count
from ui.widgets.pills import Pill, PillRow
from ui.widgets.result_bar import ActionResult
from ui.widgets.table_model import Column
from ui.widgets.table_view import KeyedTableView

RULES_TAB = 0
LISTS_TAB = 1
NO_RULES_TEXT = "Nothing is blocked. Click the switch at the end of any row on another page, or add a rule here."
NO_LISTS_TEXT = "Add a list to see which destinations are trackers or threats. Nothing is downloaded until you do."


class RulesPage(Page):
    name = "Rules"
    needs_history = False

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor)
        self.rule_table = RuleTable(source)
        self.rule_table.placeholder = NO_RULES_TEXT
        self.suspend_box = QCheckBox("Suspend all")
        self.allowed_label = WrappingLabel()
        self.allow_button = create_button("Allow one more…", self._open_allow_dialog)
        self.blocked_connections_button = create_button("What it blocked", self._open_blocked_connections)
        self.edit_button = create_button("Edit…", self._open_edit_dialog)
        self.toggle_button = create_button("Disable", self._toggle_rule)
        self.remove_rule_button = create_button("Remove", self._remove_rule)
        self.list_table = self._create_list_table()
        self.add_list_button = create_button("Add a list…", lambda: AddListDialog(self, self._add_list).open())
        self.block_list_button = create_button("Block these…", self._block_list)
        self.update_list_button = create_button("Update", self._update_list)
        self.remove_list_button = create_button("Remove", self._confirm_list_removal)
        self.exception_button = create_button("Add an exception…", self._open_exception_dialog)
        self.warning_pills = PillRow()
        self.tabs = create_tabs(
            "Rules and lists", {"Rules": self._create_rules_card(), "Lists": self._create_lists_card()}
        )
        self.new_programs_panel = (
            NewProgramsPanel(source, source.monitor, rule_editor) if source.monitor and source.can_block else None
        )
        panel_cards = [Card(create_column(self.new_programs_panel))] if self.new_programs_panel else []
        self.setLayout(create_column(*panel_cards, (self.tabs, 1)))
        self.setFocusProxy(self.rule_table)
        self._connect_signals()

    def set_subject(self, subject: object) -> None:
        """`subject` is a rule id, or the key of an application that has an open question."""
        self.refresh_review()
        self.tabs.setCurrentIndex(RULES_TAB)
        if isinstance(subject, str) and self.new_programs_panel:
            self.new_programs_panel.open_question(subject)
        else:
            self.rule_table.select_key(subject)

    def refresh_data(self) -> None:
        self.refresh_review()
        if self.source.summary:
            self.client.send_query(self._show_lists, BlocklistInterface.read_lists)

    def refresh_review(self) -> None:
        previous_index = self.rule_table.currentIndex().row()
        rule_count = len(self.source.rules)
        self.tabs.setTabVisible(RULES_TAB, self.source.can_block)
        set_tab_count(self.tabs, RULES_TAB, "Rules", rule_count)
        warning = self.source.enforcement_warning.removesuffix(".") if rule_count else ""
        self.warning_pills.show_pills([Pill(warning, ColorRole.WARNING, "trouble")])
        self.warning_pills.setVisible(bool(warning))
        self.rule_table.show_rows(self.source.rules)
        self.rule_table.ensure_selection(previous_index)
        self.list_table.viewport().update()
        if self.new_programs_panel:
            self.new_programs_panel.refresh_view()
        rules_state = self.source.monitor.status.rules_state if self.source.monitor else "none"
        self.suspend_box.setVisible(rules_state != "none")
        self.suspend_box.setChecked(rules_state == "suspended")
        self._update_controls()

    def _create_rules_card(self) -> Card:
        buttons = create_row(
            self.allow_button,
            self.blocked_connections_button,
            None,
            self.edit_button,
            self.toggle_button,
            self.remove_rule_button,
            gap=6,
        )
        heading = create_row(
            create_button("Add a rule…", self._open_block_dialog), self.exception_button, None, self.suspend_box, gap=6
        )
        return Card(
            create_column(heading, self.warning_pills, (self.rule_table, 1), self.allowed_label, buttons, gap=6)
        )

    def _create_lists_card(self) -> Card:
        buttons = create_row(self.block_list_button, None, self.update_list_button, self.remove_list_button, gap=6)
        heading = create_row(self.add_list_button, None)
        return Card(create_column(heading, (self.list_table, 1), buttons, gap=6))

    def _create_list_table(self) -> KeyedTableView[ListInfo]:
        columns: list[Column[ListInfo]] = [
            Column(
                "List",
                lambda info: info.name,
                get_icon=lambda info: icons.get_symbol_icon("trouble" if info.kind == "threat" else "tracker"),
            ),
            Column("Of", lambda info: f"{info.kind.capitalize()}s", "Trackers"),
            Column("Blocked", self._format_blocked_count, "Only marks", numeric=True, tooltip="Connections"),
            Column("Entries", format_entry_counts, optional=True),
            Column(
                "Updated",
                lambda info: format_timestamp(info.updated_at, with_seconds=False),
                "0000-00-00 00:00",
                optional=True,
            ),
        ]
        table = KeyedTableView("Lists", columns, lambda info: info.name)
        table.row_model.get_tooltip_lines = _get_list_tooltip_lines
        table.placeholder = NO_LISTS_TEXT
        return table

    def _connect_signals(self) -> None:
        connections_action = create_action(self, "Show what it blocked", self._open_blocked_connections)
        edit_action = create_action(self, "&Edit the rule…", self.edit_button.click)
        toggle_action = create_action(self, "Enable or &disable the rule", self._toggle_rule)
        remove_action = create_action(self, "&Remove the rule", self._remove_rule)
        self.addActions(
            [
                connections_action,
                create_action(self, "&Allow one more destination…", self.allow_button.click),
                create_action(self, "Add an e&xception…", self._open_exception_dialog),
                edit_action,
                toggle_action,
                remove_action,
                create_action(self, "Add a &list…", self.add_list_button.click),
            ]
        )
        self.add_row_menu(
            self.rule_table,
            lambda rule: RuleTarget(rule.app or ALL_APPS),
            connections_action,
            edit_action,
            toggle_action,
            remove_action,
        )
        self.rule_table.current_row_changed.connect(self._update_controls)
        self.list_table.current_row_changed.connect(self._update_controls)
        self.rule_table.row_activated.connect(self._open_blocked_connections)
        if monitor := self.source.monitor:
            self.suspend_box.clicked.connect(lambda checked: monitor.requested.emit(SuspendRules(checked)))

    def _find_list_rules(self, info: ListInfo) -> list[Rule]:
        return [rule for rule in self.source.rules if rule.list_name == info.name]

    def _format_blocked_count(self, info: ListInfo) -> str:
        rules = self._find_list_rules(info)
        return f"{sum(rule.blocked_count for rule in rules):,}" if rules else "Only marks"

    def _show_lists(self, list_infos: list[ListInfo]) -> None:
        self.list_table.show_rows(list_infos)
        self.list_table.ensure_selection()
        set_tab_count(self.tabs, LISTS_TAB, "Lists", len(list_infos))
        self._update_controls()

    def _update_controls(self) -> None:
        """Enable the buttons that apply to the current rule and the current list."""
        rule = self.rule_table.get_current_row()
        self.allow_button.setEnabled(bool(rule and rule.can_block and not rule.new_programs))
        self.edit_button.setEnabled(bool(rule and not rule.new_programs))
        self.toggle_button.setEnabled(rule is not None)
        self.toggle_button.setText("Enable" if rule and not rule.is_enabled else "Disable")
        self.blocked_connections_button.setEnabled(bool(rule and rule.blocked_count))
        self.remove_rule_button.setEnabled(rule is not None)
        self.allowed_label.setVisible(bool(rule and rule.allowed))
        self.allowed_label.setText(
            f"{rule.app} may use {format_list(rule.allowed, 20)}." if rule and rule.allowed else ""
        )
        self.block_list_button.setVisible(self.source.can_block)
        for button in (self.block_list_button, self.update_list_button, self.remove_list_button):
            button.setEnabled(self.list_table.get_current_row() is not None)

    def _open_block_dialog(self) -> None:
        list_names = [info.name for info in self.list_table.rows]
        self.rule_editor.open_block_dialog(RuleTarget(destinations=(ANY_DESTINATION,)), list_names)

    def _open_exception_dialog(self) -> None:
        self.rule_editor.open_exception_dialog([info.name for info in self.list_table.rows])

    def _open_allow_dialog(self) -> None:
        if rule := self.rule_table.get_current_row():
            self.rule_editor.open_allow_dialog(rule.app)

    def _open_edit_dialog(self) -> None:
        if rule := self.rule_table.get_current_row():
            self.rule_editor.open_edit_dialog(rule, [info.name for info in self.list_table.rows])

    def _toggle_rule(self) -> None:
        if rule := self.rule_table.get_current_row():
            self.rule_editor.update_rule(rule, rule._replace(is_enabled=not rule.is_enabled))

    def _remove_rule(self) -> None:
        if rule := self.rule_table.get_current_row():
            self.rule_editor.remove_rule(rule)

    def _open_blocked_connections(self) -> None:
        if rule := self.rule_table.get_current_row():
            self.show_connections(ConnectionFilter(title=f"Blocked by: {format_rule(rule)}", rule_ids=(rule.id,)))

    def _block_list(self) -> None:
        if info := self.list_table.get_current_row():
            self.rule_editor.open_block_dialog(RuleTarget(), [info.name])

    def _add_list(self, info: ListInfo) -> None:
        self._download_list(info, "Added")

    def _update_list(self) -> None:
        if info := self.list_table.get_current_row():
            self._download_list(info, "Updated")

    def _download_list(self, info: ListInfo, verb: str) -> None:
        def reload_lists(new_info: ListInfo) -> None:
            self.client.run_action(lambda _: self._report_list_change(verb, new_info), BlocklistInterface.reload_lists)

        client = self.source.tasks.start_task(f"Downloading the list {info.name}", opens_source=False)
        client.run_action(reload_lists, BlocklistInterface.download_list, info, get_current_timestamp())

    def _confirm_list_removal(self) -> None:
        if info := self.list_table.get_current_row():
            details = ["The rules that name it will stop nothing."] if self._find_list_rules(info) else []
            question = f"Remove the list {info.name}?"
            request_confirmation(self, question, details, "Remove", partial(self._remove_list, info))

    def _remove_list(self, info: ListInfo) -> None:
        self.client.run_action(
            lambda _: self._report_list_change("Removed", info), BlocklistInterface.remove_list, info.name
        )

    def _report_list_change(self, verb: str, info: ListInfo) -> None:
        self.tabs.setCurrentIndex(LISTS_TAB)
        self.source.report_result(ActionResult(f"{verb} {info.name}: {format_list_summary(info)}."))
        self.refresh_data()


def _get_list_tooltip_lines(info: ListInfo) -> list[str]:
    return [info.source, *(f"Skipped {reason}" for reason in format_skip_reasons(info))]
