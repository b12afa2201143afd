from capture.process import Process
from netappmine.detection.severity import compute_score
from sample_pcaps.synthesis import PlannedConnection
from tests.support.captures import REMOTE_IP, START_SECONDS
from tests.support.commands import read_json_rows
from tests.support.paths import SAMPLES_DIRECTORY
from tests.ui.helpers import MAILER_CONNECTIONS, WEEK_SAMPLE, find_menu_action, show_page, wait_until_idle
from ui.messages import LEARNED_REVIEW_ID


def get_listed_apps(page):
    return [node.value.finding.app for node in page.table.rows if node.value.finding.is_alarm]


def test_findings_can_be_accepted_and_flagged_and_both_verdicts_undone(open_window):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Findings")
    detail = page.detail
    assert get_listed_apps(page) == ["jotter", "refresh.py"]
    assert "300 MB" in detail.summary_label.text()
    assert max(detail.chart.timeline.values) > 300e6
    assert not detail.block_button.isVisible()
    assert not detail.end_button.isVisible()

    page.verdict_bar.note_edit.setText("my photos")
    page.verdict_bar.accept_action.trigger()
    wait_until_idle(window)
    assert get_listed_apps(page) == [detail.finding.app] == ["refresh.py"]
    page.table.row_activated.emit()
    wait_until_idle(window)
    assert {connection.app for connection in window.page.table.rows} == {"refresh.py"}

    show_page(window, "Findings").verdict_bar.flag_action.trigger()
    wait_until_idle(window)
    assert page.verdict_bar.verdict_label.text().startswith("Flagged")

    window.result_bar.button.click()
    window.source.undo_verdict()
    wait_until_idle(window)
    assert [node.value.status for node in page.table.rows if not node.children] == ["open"] * 3


def test_finding_detail_names_the_same_routines_as_the_findings_command(open_window):
    expected_by_id = {row["id"]: row["usual"] for row in read_json_rows("findings", SAMPLES_DIRECTORY / WEEK_SAMPLE)}
    assert any("Its routine is" in text for text in expected_by_id.values())
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Findings")
    for index in [index for index, node in enumerate(page.table.rows) if not node.children]:
        page.table.selectRow(index)
        wait_until_idle(window)
        assert page.detail.baseline_label.text().startswith(expected_by_id.pop(page.detail.finding.id))
    assert not expected_by_id


def test_learned_review_lists_the_routines_of_the_learned_command_and_flags_one(open_window, save_screenshots):
    window = open_window(WEEK_SAMPLE)
    page = show_page(window, "Findings", LEARNED_REVIEW_ID)
    expected_apps = [row["app"] for row in read_json_rows("learned", SAMPLES_DIRECTORY / WEEK_SAMPLE)]
    assert expected_apps
    assert [routine.parts[0].app for routine in page.learned_review.routine_table.rows] == expected_apps
    save_screenshots(window, "learned")
    find_menu_action(window, "Flag as wrong").trigger()
    wait_until_idle(window)
    verdicts = window.source.review.verdicts
    assert [(verdict.answer, verdict.app) for verdict in verdicts] == [("flagged", expected_apps[0])]


def test_finding_detail_shows_the_process_tree_and_the_weights_of_the_findings_command(open_window):
    (row,) = (row for row in read_json_rows("findings", SAMPLES_DIRECTORY / WEEK_SAMPLE) if row["kind"] == "upload")
    page = show_page(open_window(WEEK_SAMPLE), "Findings", row["id"])
    detail = page.detail
    assert detail.process_tree.names == ["gnome-shell", "jotter"]
    assert [item._asdict() for item in detail.evidence_list.items] == row["evidence"]
    assert detail.evidence_list.score_meter.score == compute_score(detail.finding.evidence)
    assert detail.chart.isVisible()
    assert detail.chart.height() < page.height() / 4
    assert 0 <= page.table.viewport().height() - len(page.table.rows) * page.table.rowHeight(0) < 4


def test_chart_is_hidden_for_a_finding_with_one_connection_and_no_other_traffic(open_window):
    dropper = Process(9, "/tmp/.cache/dropper")
    window = open_window([*MAILER_CONNECTIONS, PlannedConnection(dropper, START_SECONDS + 600, REMOTE_IP, port=4444)])
    detail = show_page(window, "Findings").detail
    assert detail.finding.connection_count == sum(detail.chart.timeline.values) == 1
    assert not detail.chart.isVisible()
