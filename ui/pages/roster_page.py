"""The base class of the pages that show the roster beside the details of its current row."""

from collections.abc import Sequence

from PySide6.QtGui import QAction

from netappmine.engine.interface import ApplicationInterface
from netappmine.model.applications import ALL_APPS
from netappmine.model.roster import RosterNode
from ui.data_source import DataSource
from ui.dialogs.app_editor import AppEditor
from ui.dialogs.rule_editor import RuleEditor
from ui.pages.page import Page
from ui.pages.roster_table import RosterRow, RosterTable, get_row_target
from ui.widgets.table_model import Column


class RosterPage(Page):
    """A subclass implements `request_details`, and may extend `update_roster`."""

    def __init__(self, source: DataSource, rule_editor: RuleEditor, count_columns: Sequence[Column[RosterRow]]) -> None:
        super().__init__(source, rule_editor)
        self.app = ""
        self.nodes: list[RosterNode] = []
        self.node: RosterNode | None = None
        """The node of `app`. None until the tree has arrived."""
        self._are_details_stale = False
        self.roster_table = RosterTable(count_columns, self.get_node_badge)
        self.roster_table.current_row_changed.connect(self._handle_row_change)
        self.app_editor = AppEditor(source, self)
        self.app_editor.app_replaced.connect(self._update_app_name)

    def request_details(self, node: RosterNode) -> None:
        """Send the queries for the details of `node`, which has become current or has new data."""
        raise NotImplementedError

    def refresh_data(self) -> None:
        self._are_details_stale = True
        self._request_tree()

    def refresh_review(self) -> None:
        self._request_tree()

    def update_roster(self) -> None:
        self.roster_table.show_tree(self.nodes)

    def find_node(self, app: str) -> RosterNode | None:
        """Return the node that is named `app`, or that it is merged into."""
        return next((node for node in self.nodes if app == node.app or app in node.merged_apps), None)

    def select_node(self, node: RosterNode) -> None:
        """Make `node` current, and expand its group if it was not current before."""
        old_node = self.node
        self.node = node
        self.app = node.app
        self.app_editor.set_current_node(node, self.nodes)
        if old_node and old_node.app == node.app:
            self.roster_table.select_key(node.app)
        else:
            self.roster_table.reveal_row(node.app)
        if self._are_details_stale or not old_node or (old_node.app, old_node.apps) != (node.app, node.apps):
            self._are_details_stale = False
            self.request_details(node)

    def add_roster_menu(self, *extra_actions: QAction) -> None:
        self.add_row_menu(self.roster_table, get_row_target, *extra_actions, *self.app_editor.edit_actions)

    def _request_tree(self) -> None:
        self.client.send_query(self._show_tree, ApplicationInterface.read_roster_tree, self.scope)

    def _show_tree(self, nodes: list[RosterNode]) -> None:
        self.nodes = nodes
        self.update_roster()
        if node := self.find_node(self.app) or self.find_node(self.get_default_app()) or self.find_node(ALL_APPS):
            self.select_node(node)

    def _handle_row_change(self) -> None:
        if row := self.roster_table.get_current_row():
            self.select_node(row.value)

    def _update_app_name(self, old_name: str, new_name: str) -> None:
        if self.app == old_name:
            self.app = new_name
