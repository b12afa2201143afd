"""Combine the state of the monitor's parts into the status that clients receive."""

from netappmine.daemon.ipc.monitor_protocol import MonitorState, MonitorStatus, RulesState
from netappmine.daemon.monitor.enforcer_supervisor import EnforcerSupervisor
from netappmine.daemon.monitor.events.publisher import EventPublisher
from netappmine.daemon.monitor.helper_supervisor import HelperSupervisor
from netappmine.daemon.monitor.jobs.coordinator import JobCoordinator
from netappmine.daemon.monitor.jobs.rules import RulesJob
from netappmine.daemon.monitor.recording_file import RecordingFile
from netappmine.model.questions import NewProgramQuestion
from netappmine.presentation.finding_text import format_failure_warning
from netappmine.system.permissions import CapturePermissionError
from netappmine.system.service_state import OUTDATED_MESSAGE


def build_status(
    *,
    previous: MonitorStatus,
    helper: HelperSupervisor,
    enforcer: EnforcerSupervisor,
    jobs: JobCoordinator,
    recording: RecordingFile,
    events: EventPublisher,
    settings_problem: str,
    catalog_problems: list[str],
    questions: tuple[NewProgramQuestion, ...],
    is_paused: bool,
    is_stopping: bool,
    is_service_outdated: bool,
) -> MonitorStatus:
    """Return the current status. While no helper reports, the interfaces and losses of `previous` are kept."""
    ready = helper.ready_message
    report = helper.latest_report
    problems = [
        OUTDATED_MESSAGE if is_service_outdated else str(helper.fatal_error or helper.problem),
        *jobs.problems,
        format_failure_warning([finding.id for finding in jobs.findings if finding.has_format_error]),
        settings_problem,
        *catalog_problems,
        recording.problem,
        enforcer.problem,
        *events.problems,
    ]
    if report and helper.request.interfaces and not report.interfaces:
        problems.append(f"waiting for {', '.join(helper.request.interfaces)} to be up")
    problem = "; ".join(dict.fromkeys(filter(None, problems)))

    state: MonitorState
    if problem:
        state = "trouble"
    elif is_stopping:
        state = previous.state
    elif report:
        state = "paused" if report.is_paused else "watching"
    else:
        state = "starting"

    losses = (report.losses if report else previous.losses) | {
        "connections that could not be stored": jobs.dropped_connection_count,
        "times that rules were not in force because the monitor stalled": enforcer.lapse_count,
        "warnings of damaged data in the upgrade, which the log gives": jobs.migration_warning_count,
        **events.losses,
    }
    return MonitorStatus(
        state=state,
        problem=problem,
        is_paused=report.is_paused if report else is_paused,
        needs_permission=is_service_outdated or isinstance(helper.fatal_error, CapturePermissionError),
        has_failed=helper.fatal_error is not None,
        owner_source=ready.owner_source if ready else "",
        no_probe_reason=ready.no_probe_reason if ready else "",
        interfaces=tuple(report.interfaces) if report else previous.interfaces,
        losses={description: count for description, count in losses.items() if count},
        recording_path=recording.path,
        helper_pid=ready.pid if ready else 0,
        findings=jobs.findings,
        is_learning_complete=jobs.is_learning_complete,
        rule_count=jobs.rules_job.rule_count,
        rules_state=_get_rules_state(enforcer, jobs.rules_job),
        rules_uid=enforcer.uid,
        inactive_rules=jobs.rules_job.inactive_rules,
        migration_percent=jobs.migration_percent,
        questions=questions,
    )


def _get_rules_state(enforcer: EnforcerSupervisor, rules_job: RulesJob) -> RulesState:
    if enforcer.is_in_force:
        return "in force"
    if not rules_job.rule_count:
        return "none"
    return "suspended" if rules_job.is_suspended else "not in force"
