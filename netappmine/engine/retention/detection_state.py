"""Remove erased host names from the findings and baselines of proxies, resolvers and other applications."""

from sqlalchemy import Connection

from netappmine.detection.name_removal import contains_name, remove_names, remove_names_from_baseline
from netappmine.engine.findings import detection_runner
from netappmine.store import findings


def remove_names_from_detection(db_connection: Connection, names: frozenset[str]) -> None:
    """Remove `names` from every finding and baseline. A finding that loses all its indicators is deleted."""
    changed_findings = [
        finding for finding in findings.read_findings(db_connection).values() if contains_name(finding, names)
    ]
    for finding in changed_findings:
        remove_names(finding, names)
    findings.delete_findings(db_connection, [finding.id for finding in changed_findings if not finding.indicators])
    findings.save_findings(db_connection, [finding for finding in changed_findings if finding.indicators])
    for actor_key in detection_runner.APP_BASELINES.list_keys(db_connection):
        baseline = detection_runner.APP_BASELINES.read(db_connection, actor_key)
        if baseline and contains_name(baseline, names):
            remove_names_from_baseline(baseline, names)
            detection_runner.APP_BASELINES.save_many(db_connection, {actor_key: baseline})
    if host_baseline := detection_runner.HOST_BASELINE.read(db_connection):
        remove_names(host_baseline, names)
        detection_runner.HOST_BASELINE.save_many(db_connection, {"": host_baseline})
