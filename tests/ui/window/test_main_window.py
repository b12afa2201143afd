from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QAbstractButton, QComboBox, QWidget

from capture.process import Process
from netappmine.resources import get_sample_capture_path
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import REMOTE_IP, START_SECONDS
from tests.ui.helpers import MAILER_CONNECTIONS, PROXY_SAMPLE, add_to_history, show_page, wait_for_ui
from ui.dialogs.add_list import AddListDialog
from ui.dialogs.settings import SettingsDialog
from ui.rule_targets import RuleTarget
from ui.widgets.table_view import KeyedTableView


def test_every_page_paints_and_its_models_pass_the_model_tester(open_window, qtmodeltester):
    window = open_window(PROXY_SAMPLE)
    for name in window.page_names:
        assert show_page(window, name).name == name
    for table in window.findChildren(KeyedTableView):
        qtmodeltester.check(table.model())
    assert "NetAppMine" in window.windowTitle()


def test_every_focusable_widget_has_an_accessible_name(open_window, monitor):
    add_to_history(MAILER_CONNECTIONS[:1])
    window = open_window(monitor=monitor)
    for name in window.page_names:
        show_page(window, name)
    window.rule_editor.open_block_dialog(RuleTarget("mailer"))
    window.rule_editor.open_lock_dialog("mailer")
    SettingsDialog(window, monitor)
    AddListDialog(window, print)
    focusable_widgets = [
        widget
        for widget in window.findChildren(QWidget)
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not (widget.focusProxy() or widget.isWindow())
    ]
    unnamed_widgets = [
        widget
        for widget in focusable_widgets
        if not widget.accessibleName()
        and not isinstance(widget, QAbstractButton)  # named by its text
        and not isinstance(widget.parent().parent(), QComboBox)  # a combo box's popup
    ]
    assert len(focusable_widgets) > 80
    assert not unnamed_widgets


def test_window_opens_a_new_history_and_follows_its_changes(open_window, monitor):
    window = open_window(monitor=monitor)
    add_to_history(MAILER_CONNECTIONS)
    wait_for_ui(window.page.isVisible)
    assert window.page.empty_state.title_label.text() == "Not monitoring"
    roster_table = show_page(window, "Patterns").roster_table
    add_to_history([PlannedConnection(Process(9, "/bin/aardvark"), START_SECONDS + 5000, REMOTE_IP)])
    wait_for_ui(lambda: len(roster_table.rows) == 3)
    assert roster_table.get_current_row().key == "mailer"


def test_dropped_file_requests_another_window(open_window, qtbot):
    window = open_window(MAILER_CONNECTIONS)
    mime_data = QMimeData()
    mime_data.setUrls([QUrl.fromLocalFile(get_sample_capture_path())])
    drop_event = QDropEvent(
        QPointF(), Qt.DropAction.CopyAction, mime_data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    )
    with qtbot.waitSignal(window.open_requested) as emitted:
        window.dropEvent(drop_event)
    assert emitted.args == [[get_sample_capture_path()]]
