"""Open the rule dialogs, and add, change or remove rules. The result of each change carries its undo action."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Concatenate

from PySide6.QtWidgets import QLineEdit, QWidget

from netappmine.concepts.lock_entries import parse_lock_entry
from netappmine.engine.interface import FirewallInterface
from netappmine.model.applications import ALL_APPS
from netappmine.model.block_states import RuleChange, TogglePlan, TrafficSelection, TrafficSelector, compare_rules
from netappmine.model.rules import NewProgramsAction, Rule
from netappmine.presentation.block_states import format_selection, format_toggle_result, format_toggle_warnings
from netappmine.presentation.rules import format_rule
from ui.data_source import DataSource
from ui.dialogs.prompts import FormDialog, request_confirmation, show_error
from ui.dialogs.rules import BlockDialog, LockDialog, LockEditDialog, create_combo_box
from ui.query_client import QueryClient
from ui.rule_targets import ANY_DESTINATION, RuleTarget, is_blockable_app
from ui.widgets.result_bar import ActionResult

POLICY_LABELS: dict[NewProgramsAction, str] = {
    "allow": "Allow new programs",
    "ask": "Ask about new programs",
    "deny": "Block new programs",
}


class RuleEditor:
    def __init__(self, source: DataSource, window: QWidget) -> None:
        self._source = source
        self._client = source.client
        self._window = window

    def open_block_dialog(self, target: RuleTarget, list_names: Sequence[str] = ()) -> None:
        """If `target` names no application, the dialog offers all applications of the history."""
        other_apps = [] if target.apps else self._list_blockable_apps()
        BlockDialog(
            self._window, self._client, target, other_apps=other_apps, list_names=list_names, on_accept=self.add_rule
        ).open()

    def open_exception_dialog(self, list_names: Sequence[str]) -> None:
        dialog = BlockDialog(
            self._window,
            self._client,
            RuleTarget(destinations=(ANY_DESTINATION,)),
            other_apps=self._list_blockable_apps(),
            list_names=list_names,
            on_accept=self.add_rule,
        )
        dialog.switch_to_exception()
        dialog.open()

    def open_edit_dialog(self, rule: Rule, list_names: Sequence[str]) -> None:
        if rule.is_lock:
            LockEditDialog(self._window, rule, partial(self.update_rule, rule)).open()
            return
        dialog = BlockDialog(
            self._window,
            self._client,
            RuleTarget(rule.app or ALL_APPS, None, (rule.to,), rule.port, rule.direction),
            other_apps=self._list_blockable_apps(),
            list_names=[*list_names, rule.list_name] if rule.list_name else list_names,
            on_accept=partial(self.update_rule, rule),
        )
        dialog.load_rule(rule)
        dialog.open()

    def open_lock_dialog(self, app: str) -> None:
        LockDialog(self._window, self._client, app, self.add_rule).open()

    def open_allow_dialog(self, app: str | None) -> None:
        """Prompt for a destination that `app` may use despite the rules. If `app` is None, prompt for it too."""
        dialog = FormDialog(self._window, "Allow one more destination", "Allow")
        apps = {app: app} if app else {"Every application": None} | {name: name for name in self._list_blockable_apps()}
        app_box = create_combo_box(apps)
        entry_edit = QLineEdit()
        entry_edit.setMinimumWidth(240)
        dialog.add_field("&Application", app_box)
        dialog.add_field("&Host, domain or address", entry_edit)
        entry_edit.setFocus()

        def submit_entry() -> None:
            try:
                self.allow_destination(app_box.currentData(), parse_lock_entry(entry_edit.text()))
            except ValueError as error:
                show_error(self._window, str(error))

        dialog.accepted.connect(submit_entry)
        dialog.open()

    def set_blocked(self, selection: TrafficSelection, should_block: bool) -> None:
        """Block or unblock `selection` at once, or after a confirmation if that has side effects."""

        def apply_plan(plan: TogglePlan) -> None:
            text = f"{format_toggle_result(selection, should_block, plan.change)}."
            self.apply_change(plan.change, text, is_enforcement_needed=should_block)

        def review_plan(plan: TogglePlan) -> None:
            verb = "Block" if should_block else "Unblock"
            if plan.needs_confirmation:
                question = f"{verb} {format_selection(selection)}?"
                warnings = format_toggle_warnings(plan, should_block)
                request_confirmation(self._window, question, warnings, verb, partial(apply_plan, plan))
            elif plan.change != RuleChange():
                apply_plan(plan)
            else:
                self._source.report_result(ActionResult(f"No rule changed for {format_selection(selection)}."))

        self._client.run_action(review_plan, FirewallInterface.plan_toggle, selection, should_block)

    def add_rule(self, rule: Rule) -> None:
        """Add `rule`. It replaces its disabled duplicate, and a lock the application's previous lock."""
        self._run_change(f"New rule: {format_rule(rule)}.", True, FirewallInterface.add_rules, [rule])

    def update_rule(self, old_rule: Rule, new_rule: Rule) -> None:
        verb = "Changed"
        if old_rule.is_enabled != new_rule.is_enabled:
            verb = "Enabled" if new_rule.is_enabled else "Disabled"
        text = f"{verb}: {format_rule(new_rule)}."
        self._run_change(text, new_rule.is_enabled, FirewallInterface.update_rule, new_rule)

    def allow_destination(self, app: str | None, entry: str) -> None:
        """Add `entry` to the lock of `app`, or as an exception."""
        text = f"{app or 'Every application'} may now use {entry}."
        self._run_change(text, False, FirewallInterface.allow_destination, app, entry)

    def remove_rule(self, rule: Rule) -> None:
        self.apply_change(RuleChange(removed=(rule,)), f"Removed: {format_rule(rule)}.")

    def set_new_programs_policy(self, action: NewProgramsAction) -> None:
        text = f"New policy: {POLICY_LABELS[action]}."
        self._run_change(text, action != "allow", FirewallInterface.set_new_programs_policy, action)

    def apply_change(self, change: RuleChange, text: str, is_enforcement_needed: bool = False) -> None:
        def report_change(stored_change: RuleChange) -> None:
            self._report_change(stored_change, text, is_enforcement_needed)

        self._get_writing_client().run_action(report_change, FirewallInterface.apply_change, change)

    def has_own_rule(self, selector: TrafficSelector) -> bool:
        """Return whether an enabled rule has exactly the application and the conditions of `selector`."""
        return any(rule.definition._replace(app_key=None) == selector.to_rule() for rule in self._source.rules)

    def find_lock(self, app: str | None) -> Rule | None:
        return next((rule for rule in self._source.rules if rule.is_lock and rule.app == app), None)

    def _list_blockable_apps(self) -> list[str]:
        summary = self._source.summary
        return sorted(filter(is_blockable_app, summary.app_keys_by_name if summary else ()), key=str.casefold)

    def _run_change[**P](
        self,
        text: str,
        is_enforcement_needed: bool,
        method: Callable[Concatenate[Any, P], object],
        *arguments: P.args,
        **keywords: P.kwargs,
    ) -> None:
        """Call `method`, and find the change to undo by comparing the rules before and after it."""
        client = self._get_writing_client()
        old_rules: list[Rule] = []

        def report_change(new_rules: list[Rule]) -> None:
            self._report_change(compare_rules(old_rules, new_rules), text, is_enforcement_needed)

        client.run_action(old_rules.extend, FirewallInterface.read_rules)
        client.run_action(
            lambda _: client.run_action(report_change, FirewallInterface.read_rules), method, *arguments, **keywords
        )

    def _report_change(self, change: RuleChange, text: str, is_enforcement_needed: bool) -> None:
        undo = partial(self.apply_change, change.invert(), text) if change != RuleChange() else None
        warning = self._source.enforcement_warning if is_enforcement_needed else ""
        self._source.report_result(ActionResult(text, undo, warning=warning))

    def _get_writing_client(self) -> QueryClient:
        """A change that starts the enforcer may wait for a password, so it gets a worker of its own."""
        monitor = self._source.monitor
        if monitor and monitor.is_running and monitor.status.rules_state in ("none", "not in force"):
            return self._source.tasks.start_task("Putting the rules in force", is_cancelable=False)
        return self._client
