"""The Now page: current traffic, refusals and listening sockets. It subscribes only while it is visible."""

from itertools import dropwhile

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QIcon, QShowEvent
from PySide6.QtWidgets import QCheckBox, QStackedWidget

from netappmine.concepts.clock import get_current_timestamp
from netappmine.concepts.services import format_service
from netappmine.concepts.time_units import MINUTE, SECOND
from netappmine.daemon.ipc import monitor_client
from netappmine.daemon.ipc.monitor_protocol import LiveActivity
from netappmine.engine.interface import QueryInterface
from netappmine.model.block_states import TrafficSelection
from netappmine.model.items import Item
from netappmine.model.live import HostActivity, ListeningSocket
from netappmine.model.time_periods import Period
from netappmine.model.traffic import TrafficStep
from netappmine.presentation.formatting import format_byte_rate, format_list, format_sentence
from netappmine.presentation.programs import REACHABILITY_LABELS, format_owner
from netappmine.presentation.refusals import format_refusal_reason
from ui.background_reader import BackgroundReader
from ui.blocking.selections import select_activity, select_application, select_listener
from ui.data_source import DataSource
from ui.dialogs.rule_editor import RuleEditor
from ui.monitor_controller import STATE_TITLES
from ui.pages.page import ConnectionFilter, Page, format_actor_name
from ui.pages.refusal_table import RefusalTable, get_refusal_pills
from ui.rate_history import RateHistory, RateSeries
from ui.rule_targets import RuleTarget, get_activity_target, get_listener_target
from ui.widgets import icons
from ui.widgets.cell_painting import RowStyle
from ui.widgets.controls import create_action
from ui.widgets.empty_state import EmptyStateView
from ui.widgets.labels import ElidedLabel
from ui.widgets.layout import (
    Card,
    create_column,
    create_row,
    create_table_card,
    create_tabs,
    set_tab_count,
    wrap_layout,
)
from ui.widgets.pills import get_country_pill, get_purpose_pill
from ui.widgets.table_model import ELIDE_LEFT, ELIDE_MIDDLE, Column, create_pill_column
from ui.widgets.table_view import KeyedTableView
from ui.widgets.traffic_chart import TrafficChart
from ui.widgets.tree_table import TreeNode, TreeTable

CHART_DURATION = 10 * MINUTE
CHART_STEP = 5 * SECOND
MIN_SAMPLE_INTERVAL = 0.8 * SECOND
"""More frequent activity reports are skipped, because numbers that change faster than once a second are unreadable."""
LISTENER_REFRESH_TICKS = 3
HOVER_FREEZE_MS = 3000
"""Rows keep their order for this long after the pointer moves to another row, so that the user can click it."""
WILDCARD_ADDRESSES = ("::", "0.0.0.0")

type SeriesNode = TreeNode[RateSeries]
"""An actor's total at depth 0, and one of its destinations at depth 1."""


class NowPage(Page):
    name = "Now"
    needs_history = False

    def __init__(self, source: DataSource, rule_editor: RuleEditor) -> None:
        super().__init__(source, rule_editor)
        assert source.monitor
        self._monitor = source.monitor
        self._rate_history = RateHistory()
        self._listeners: list[ListeningSocket] = []
        self._tick_count = 0
        self._last_sample_time = 0
        self.rates_label = ElidedLabel(scale=1.2, bold=True)
        self.dns_and_loopback_box = QCheckBox("Lookups and loopback")
        self.chart = TrafficChart(as_rates=True)
        self.empty_state = EmptyStateView()
        self.activity_table = self._create_activity_table()
        self.listener_table = self._create_listener_table()
        self.refusal_table = RefusalTable(source)
        self.tabs = create_tabs(
            "Listening sockets and refusals",
            {"Listening": create_table_card(self.listener_table), "Refusals": create_table_card(self.refusal_table)},
        )
        self._has_shown_refusals = False
        heading = create_row((self.rates_label, 1), self.dns_and_loopback_box)
        self._content = wrap_layout(
            create_column(
                (Card(create_column(heading, (self.chart, 1), gap=4)), 3),
                (create_table_card(self.activity_table), 6),
                (self.tabs, 4),
            )
        )
        self._stack = QStackedWidget()
        self._stack.addWidget(self._content)
        self._stack.addWidget(self.empty_state)
        self.setLayout(create_column(self._stack))
        self.setFocusProxy(self.activity_table)
        self._activity_reader = BackgroundReader(self)
        self._listener_reader = BackgroundReader(self)
        self._hover_timer = QTimer(self, singleShot=True, interval=HOVER_FREEZE_MS)
        self._connect_signals()

    def refresh_data(self) -> None:
        monitor = self._monitor
        status = monitor.status
        is_capturing = monitor.is_running and not (status.is_paused or status.needs_permission)
        self._stack.setCurrentWidget(self._content if is_capturing else self.empty_state)
        if not is_capturing:
            text = format_sentence(status.problem) or "While it is watching, this page shows what is talking."
            actions = {monitor.toggle_label: monitor.toggle_monitoring}
            self.empty_state.show_message(status.state, STATE_TITLES[status.state], text, actions=actions)
            self._activity_reader.stop()
        elif self.isVisible() and not self._activity_reader.is_reading:
            self._activity_reader.start(lambda: monitor_client.stream_activity(monitor.database_path))
            self._request_listeners()
            self._request_traffic()

    def on_tick(self) -> None:
        self.refresh_data()
        self._tick_count += 1
        if self._activity_reader.is_reading:
            self._request_traffic()
            if self._tick_count % LISTENER_REFRESH_TICKS == 0:
                self._request_listeners()

    def refresh_review(self) -> None:
        self._content.update()  # repaints the severity badges

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh_data()

    def hideEvent(self, event: QHideEvent) -> None:
        self._activity_reader.stop()
        self._rate_history = RateHistory()

    def _connect_signals(self) -> None:
        connections_action = create_action(self, "Show its connections", self._open_connections)
        toggle_action = create_action(self, "Show or hide lookups and loopback", self.dns_and_loopback_box.toggle)
        self.addActions([connections_action, toggle_action])
        self.add_row_menu(self.activity_table, _get_rule_target, connections_action)
        self.add_row_menu(self.listener_table, get_listener_target)
        self.add_row_menu(self.refusal_table, get_activity_target)
        self.add_block_column(self.activity_table, _get_selection)
        self.add_block_column(self.listener_table, select_listener)
        self.add_block_column(self.refusal_table, select_activity)
        self.refusal_table.row_activated.connect(self._open_blocking_rule)
        self.refusal_table.hover_changed.connect(self._hover_timer.start)
        self._activity_reader.received.connect(self._add_activity)
        self._listener_reader.received.connect(self._set_listeners)
        self.activity_table.hover_changed.connect(self._hover_timer.start)
        self.activity_table.row_activated.connect(connections_action.trigger)
        self.listener_table.row_activated.connect(lambda: self.show_application(self.get_current_target().app))
        self.dns_and_loopback_box.toggled.connect(self._update_tables)
        self.chart.period_selected.connect(self._open_period)

    def _create_activity_table(self) -> TreeTable[RateSeries]:
        columns: list[Column[SeriesNode]] = [
            Column(
                "Talking",
                _format_name,
                min_characters=21,
                get_icon=lambda node: None if node.depth else icons.get_app_icon(node.value.activity.app),
                get_badge=self._get_activity_badge,
                get_pills=lambda node: get_refusal_pills(node.value.activity) if node.depth else (),
            ),
            create_pill_column(
                "Purpose",
                lambda node: [get_purpose_pill(node.value.activity.purpose)] if node.depth else (),
                "Communication",
                sort_key=None,
                optional=True,
            ),
            create_pill_column(
                "Country",
                lambda node: [get_country_pill(node.value.activity.country)] if node.depth else (),
                "US",
                sort_key=None,
                optional=True,
            ),
            Column("Company", _format_company, "n" * 14, optional=True),
            Column("Lately", _format_peak_rate, "n" * 11, optional=True, get_sparkline=lambda node: node.value.rates),
            Column("Sending", lambda node: format_byte_rate(node.value.activity.rate_out), "000 MB/s", numeric=True),
            Column("Receiving", lambda node: format_byte_rate(node.value.activity.rate_in), "000 MB/s", numeric=True),
            Column("Service", _format_service, "UDP 00000", optional=True),
        ]
        table = TreeTable[RateSeries]("What is talking", columns)
        table.reset_expansion(expanded=True)
        table.get_row_style = _get_row_style
        table.row_model.get_tooltip_lines = self._get_tooltip_lines
        table.placeholder = "Nothing is talking."
        return table

    def _create_listener_table(self) -> KeyedTableView[ListeningSocket]:
        columns: list[Column[ListeningSocket]] = [
            Column(
                "Listening",
                lambda listener: format_actor_name(listener.app, listener.on_behalf_of),
                get_icon=lambda listener: icons.get_app_icon(listener.app),
                get_badge=lambda listener: self.get_severity_badge(listener.app),
                elide_mode=ELIDE_MIDDLE,
            ),
            Column("Port", lambda listener: format_service(listener.proto, listener.port), "UDP 00000"),
            Column(
                "Can be reached from",
                lambda listener: REACHABILITY_LABELS[listener.reachable_from],
                "this computer only",
            ),
            Column(
                "Address",
                lambda listener: "Any" if listener.address in WILDCARD_ADDRESSES else listener.address,
                "000.000.000.000",
                optional=True,
            ),
        ]
        table = KeyedTableView(
            "What is listening",
            columns,
            lambda listener: (listener.app, listener.proto, listener.address, listener.port),
        )
        table.row_model.get_tooltip_lines = lambda listener: [listener.path or "", _format_pid(listener.pid)]
        table.placeholder = "Nothing accepts connections from other computers."
        return table

    def _get_activity_badge(self, node: SeriesNode) -> QIcon | None:
        activity = node.value.activity
        if node.depth:
            return icons.get_symbol_icon("tracker") if activity.lists else None
        return self.get_severity_badge(activity.on_behalf_of or activity.app)

    def _get_tooltip_lines(self, node: SeriesNode) -> list[str]:
        activity = node.value.activity
        if not node.depth:
            return [activity.command, _format_pid(activity.pid)]
        return [
            format_refusal_reason(activity, self.source.rules) if activity.blocked or activity.refused else "",
            activity.ip if activity.ip != activity.host else "",
            activity.company or "",
            _format_owner(node),
            f"On {format_list(activity.lists)}" if activity.lists else "",
        ]

    def _request_traffic(self) -> None:
        if self.source.summary:
            until = get_current_timestamp() // CHART_STEP * CHART_STEP + CHART_STEP
            period = Period(until - CHART_DURATION, until)
            self.client.send_query(self._show_traffic, QueryInterface.read_traffic, period, CHART_STEP)

    def _show_traffic(self, steps: list[TrafficStep]) -> None:
        steps = list(dropwhile(lambda step: not step.watched, steps))
        if steps != self.chart.steps:
            self.chart.show_traffic(steps, CHART_STEP)

    def _request_listeners(self) -> None:
        self._listener_reader.start(lambda: [monitor_client.read_listening_sockets(self._monitor.database_path) or []])

    def _set_listeners(self, listeners: list[ListeningSocket]) -> None:
        if listeners != self._listeners:
            self._listeners = listeners
            self._update_tables()

    def _add_activity(self, report: LiveActivity) -> None:
        if abs(report.timestamp - self._last_sample_time) > MIN_SAMPLE_INTERVAL:
            self._last_sample_time = report.timestamp
            self._rate_history.add_sample(report.talkers)
            self._update_tables()

    def _update_tables(self) -> None:
        include_all = self.dns_and_loopback_box.isChecked()
        nodes = []
        for total, members in self._rate_history.group_by_actor(include_dns_and_loopback=include_all):
            key = (total.activity.app, total.activity.on_behalf_of)
            children = [TreeNode((key, series.activity.host), series, depth=1) for series in members]
            nodes.append(TreeNode(key, total, children))
        self.activity_table.show_nodes(self._sort_as_displayed(nodes) if self._hover_timer.isActive() else nodes)
        self.listener_table.show_rows(
            listener for listener in self._listeners if include_all or listener.reachable_from != "loopback"
        )
        self._show_refusals([child.value.activity for node in nodes for child in node.children])
        send_rate = sum(node.value.activity.rate_out for node in nodes)
        receive_rate = sum(node.value.activity.rate_in for node in nodes)
        send_text = format_byte_rate(send_rate) or "nothing"
        receive_text = format_byte_rate(receive_rate) or "nothing"
        self.rates_label.setText(f"Sending {send_text}, receiving {receive_text}")

    def _show_refusals(self, activities: list[HostActivity]) -> None:
        """Bring the tab to the front for the first refusal only, so that it does not override the user's choice."""
        refusals = sorted(
            (activity for activity in activities if activity.blocked or activity.refused),
            key=lambda activity: (activity.on_behalf_of or activity.app, activity.host),
        )
        if self._hover_timer.isActive() and self.refusal_table.underMouse():  # a switch must not move under the pointer
            return
        self.refusal_table.show_rows(refusals)
        set_tab_count(self.tabs, 0, "Listening", len(self.listener_table.rows))
        set_tab_count(self.tabs, 1, "Refusals", len(self.refusal_table.rows))
        if refusals and not self._has_shown_refusals and not self.tabs.underMouse():
            self._has_shown_refusals = True
            self.tabs.setCurrentIndex(self.tabs.count() - 1)

    def _open_blocking_rule(self) -> None:
        if (activity := self.refusal_table.get_current_row()) and activity.blocked:
            self.page_requested.emit("Rules", activity.rule_id)

    def _sort_as_displayed(self, nodes: list[SeriesNode]) -> list[SeriesNode]:
        """Sort `nodes` and their children in the order of the displayed rows, with new rows last."""
        index_by_key = {key: index for index, key in enumerate(self.activity_table.row_model.keys)}

        def get_index(node: SeriesNode) -> int:
            return index_by_key.get(node.key, len(index_by_key))

        return [node._replace(children=sorted(node.children, key=get_index)) for node in sorted(nodes, key=get_index)]

    def _open_connections(self) -> None:
        if node := self.activity_table.get_current_row():
            activity = node.value.activity
            app = activity.on_behalf_of or activity.app
            if node.depth:
                item = Item(activity.app, "destination", activity.host)
                self.show_connections(ConnectionFilter(app, title=activity.host, items=(item,)))
            else:
                self.show_connections(ConnectionFilter(app))

    def _open_period(self, period: Period) -> None:
        self.period_selected.emit(period)
        self.page_requested.emit("Overview", None)


def _format_name(node: SeriesNode) -> str:
    activity = node.value.activity
    return activity.host if node.depth else format_actor_name(activity.app, activity.on_behalf_of)


def _format_peak_rate(node: SeriesNode) -> str:
    peak_rate = max(node.value.rates)
    return f"Up to {format_byte_rate(peak_rate)}" if peak_rate else ""


def _format_company(node: SeriesNode) -> str:
    activity = node.value.activity
    return (activity.company or activity.owner or _format_owner(node)) if node.depth else ""


def _format_owner(node: SeriesNode) -> str:
    """Return the owner of a destination. For an address without a name or an owner, return its group label."""
    if not node.depth:
        return ""
    activity = node.value.activity
    return format_owner(activity.owner, activity.country) or (activity.domain if activity.host == activity.ip else "")


def _format_service(node: SeriesNode) -> str:
    activity = node.value.activity
    return format_service(activity.proto, activity.port) if node.depth else ""


def _format_pid(pid: int | None) -> str:
    return f"Process {pid}" if pid else ""


def _get_row_style(node: SeriesNode) -> RowStyle:
    return RowStyle(
        bold=not node.depth,
        muted=not node.value.rates[-1],
        depth=node.depth,
        elide_mode=ELIDE_LEFT if node.depth else ELIDE_MIDDLE,
    )


def _get_rule_target(node: SeriesNode) -> RuleTarget:
    activity = node.value.activity
    return get_activity_target(activity) if node.depth else RuleTarget(activity.app, activity.on_behalf_of)


def _get_selection(node: SeriesNode) -> TrafficSelection:
    activity = node.value.activity
    return select_activity(activity) if node.depth else select_application(activity.app, activity.on_behalf_of)
