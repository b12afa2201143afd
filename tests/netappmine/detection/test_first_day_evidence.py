"""Each kind of evidence that needs no baseline decides between an alarm and no alarm, on Linux and on Windows."""

import pytest

from sample_pcaps.make_samples import HOUR, MINUTE
from tests.support.scenarios import linux, windows
from tests.support.scenarios.definitions import MB, UNNAMED_IP, WORKSTATION_IP, Flow, Scenario, build_process
from tests.support.scenarios.evaluation import Case, detect_case_findings

HOST = "api.quartz.example"
HOME = linux.HOME
DOWNLOAD = build_process(linux.SESSION, f"{HOME}/Downloads/viewer")
DROPPED_FILE = build_process(linux.SESSION, "/tmp/quartz")
MAIL_READER = build_process(linux.SESSION, "/usr/lib/thunderbird/thunderbird")
PLAYER = build_process(linux.SESSION, "/opt/player/player")


def start_from_explorer(path, *arguments):
    return build_process(windows.EXPLORER, path, *arguments)


def run_curl_from_script(path):
    return build_process(build_process(linux.SESSION, "/usr/bin/bash", path), "/usr/bin/curl")


def start_powershell(*arguments):
    return start_from_explorer(rf"{windows.SYSTEM32}\WindowsPowerShell\v1.0\powershell.exe", *arguments)


ALARM_FLOWS_BY_CODE = {
    "downloads": Flow(DOWNLOAD, HOST, 7443),
    "desktop": Flow(start_from_explorer(rf"{windows.HOME}\Desktop\viewer.exe"), HOST, 7443),
    "share": Flow(start_from_explorer(r"\\office\public\viewer.exe"), HOST, 7443),
    "temporary": Flow(DROPPED_FILE, HOST),
    "exposed-parent": Flow(build_process(MAIL_READER, f"{HOME}/Downloads/viewer"), HOST),
    "browser-parent": Flow(build_process(linux.BROWSER, f"{HOME}/Downloads/viewer"), HOST),
    "borrowed-name": Flow(start_from_explorer(rf"{windows.TEMP}\lsass.exe"), "www.microsoft.com"),
    "burst": Flow(DOWNLOAD, HOST, count=300, interval=0.5),
    "periodic": Flow(build_process(linux.SESSION, f"{HOME}/Downloads/quartz"), HOST, count=30, interval=MINUTE),
    "unnamed-address": Flow(DOWNLOAD, WORKSTATION_IP, count=900, interval=5),
    "long-session": Flow(DOWNLOAD, HOST, duration=HOUR),
    "offline-utility": Flow(start_from_explorer(rf"{windows.SYSTEM32}\notepad.exe"), HOST),
    "script-host": Flow(start_from_explorer(rf"{windows.SYSTEM32}\regsvr32.exe"), HOST),
    "inline-code": Flow(build_process(linux.SESSION, "/usr/bin/ruby", "-e", "fetch"), HOST),
    "encoded-code": Flow(start_powershell("-nop", "-enc", "aQBlAHgA"), HOST),
    "hidden-window": Flow(start_powershell("-w", "hidden", "-c", "fetch"), HOST),
    "shell-session": Flow(build_process(linux.SESSION, "/usr/bin/bash", "-i"), HOST, duration=HOUR),
    "install-script": Flow(run_curl_from_script(f"{HOME}/site/node_modules/pad/install.sh"), UNNAMED_IP),
    "abusable-service": Flow(build_process(linux.SESSION, f"{HOME}/.local/bin/indexer"), "pastebin.com"),
    "upload": Flow(run_curl_from_script(f"{HOME}/bin/job.sh"), UNNAMED_IP, bytes_out=5 * MB),
}
ORDINARY_FLOWS = {
    "git hook": [Flow(run_curl_from_script(f"{HOME}/site/.git/hooks/post-commit"), HOST)],
    "status bar": [Flow(run_curl_from_script(f"{HOME}/.config/polybar/mail.sh"), HOST, count=60, interval=MINUTE)],
    "shell framework": [Flow(run_curl_from_script(f"{HOME}/.bash_it/scripts/update.sh"), HOST)],
    "address in a used network": [Flow(PLAYER, "unnamed.example"), Flow(PLAYER, UNNAMED_IP, delay=9)],
    "peer of a call": [Flow(PLAYER, HOST, 3478, is_udp=True), Flow(PLAYER, UNNAMED_IP, 50123, delay=9, is_udp=True)],
    "typed ssh": [Flow(build_process(linux.PROMPT, "/usr/bin/ssh"), UNNAMED_IP, 22, duration=HOUR, bytes_out=9 * MB)],
    "long download": [Flow(DOWNLOAD, HOST, duration=HOUR, bytes_in=900 * MB)],
    "long session with a known operator": [Flow(DROPPED_FILE, "gateway.discord.gg", duration=HOUR)],
    "installer from a browsed site": [Flow(linux.BROWSER, "www.quartz.example", delay=-60), Flow(DROPPED_FILE, HOST)],
}


def detect_alarms(flows, is_after_learning):
    desktop = linux.DESKTOP if flows[0].process.path.startswith("/") else windows.DESKTOP
    findings = detect_case_findings(Case(desktop, Scenario("", *flows), False, is_after_learning))
    return [finding for finding in findings if finding.is_alarm]


@pytest.mark.parametrize("is_after_learning", [False, True])
@pytest.mark.parametrize("code", ALARM_FLOWS_BY_CODE)
def test_suspicious_activity_raises_one_alarm_with_its_evidence(code, is_after_learning):
    (alarm,) = detect_alarms([ALARM_FLOWS_BY_CODE[code]], is_after_learning)
    codes = {item.code for item in alarm.evidence}
    assert code in codes
    assert "own-vendor" not in codes
    assert not alarm.app.startswith("-")


@pytest.mark.parametrize("is_after_learning", [False, True])
@pytest.mark.parametrize("flows", ORDINARY_FLOWS.values(), ids=ORDINARY_FLOWS)
def test_ordinary_activity_raises_no_alarm(flows, is_after_learning):
    assert detect_alarms(flows, is_after_learning) == []
