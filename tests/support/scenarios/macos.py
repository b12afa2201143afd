"""Scenarios on a Mac that is used for development and office work."""

from sample_pcaps.make_samples import DAY, HOUR, MINUTE
from tests.support.scenarios.definitions import (
    KB,
    MB,
    NAS_IP,
    UNNAMED_IP,
    WORKSTATION_IP,
    Desktop,
    Flow,
    Scenario,
    build_process,
    generate_peer_address,
    generate_site_name,
)

HOME = "/Users/user"
SUPPORT = f"{HOME}/Library/Application Support"
TEMP = "/private/var/folders/k7/x2m9q1zd4bn0/T"
CURL = "/usr/bin/curl"
LAUNCHD = build_process(None, "/sbin/launchd", pid=1, uid=501, cwd="/")


def build_application(name, directory="/Applications"):
    return build_process(LAUNCHD, f"{directory}/{name}.app/Contents/MacOS/{name}")


LOGIN = build_process(build_application("Terminal", "/System/Applications/Utilities"), "/usr/bin/login", "-pf", "user")
PROMPT = build_process(LOGIN, "/bin/zsh", args=("-zsh",), cwd=HOME)
BROWSER = build_application("Google Chrome")
NOTES = build_application("Jotter")
HOMEBREW = build_process(PROMPT, "/bin/bash", "/opt/homebrew/Library/Homebrew/brew.sh", "upgrade")
SYNCTHING = build_process(LAUNCHD, "/opt/homebrew/Cellar/syncthing/2.0.10/bin/syncthing")

DAILY_FLOWS = [
    Flow(BROWSER, generate_site_name, count=60, interval=8 * MINUTE, jitter=1, bytes_in=300 * KB),
    Flow(
        build_application("Mail", "/System/Applications"),
        "imap.mail.me.com",
        993,
        count=16,
        interval=30 * MINUTE,
        delay=40,
    ),
    Flow(build_process(LAUNCHD, "/usr/libexec/trustd"), "ocsp2.apple.com", count=6, interval=HOUR, jitter=1, delay=100),
    Flow(NOTES, "sync.jotter.example", count=8, interval=HOUR, delay=200),
]

ORDINARY_SCENARIOS = [
    Scenario(
        "Homebrew downloads a hundred packages with curl",
        Flow(build_process(HOMEBREW, CURL), "ghcr.io", count=120, interval=1.5, jitter=1, bytes_in=6 * MB),
    ),
    Scenario(
        "a translocated application checks for its update",
        Flow(
            build_application("Sketcher", f"{TEMP}/AppTranslocation/6F1C2A9E-77B0-4E0A-9D11-0C5B3E8A41F2/d"),
            "updates.sketcher.example",
            count=2,
        ),
    ),
    Scenario(
        "an installer on a disk image downloads its payload",
        Flow(
            build_application("Installer", "/Volumes/Studio Installer"),
            "download.studio.example",
            count=8,
            duration=60,
            bytes_in=200 * MB,
        ),
    ),
    Scenario(
        "an application that still runs from Downloads polls its service",
        Flow(
            build_application("Timesheet", f"{HOME}/Downloads"), "api.timesheet.example", count=60, interval=5 * MINUTE
        ),
        recurrence=DAY,
    ),
    Scenario(
        "an updater in Application Support checks every hour",
        Flow(
            build_application("GoogleUpdater", f"{SUPPORT}/Google/GoogleUpdater/140.0.7273.0"),
            "update.googleapis.com",
            count=7,
            interval=HOUR,
        ),
    ),
    Scenario(
        "a package's postinstall script registers the product",
        Flow(
            build_process(
                build_process(
                    build_process(
                        LAUNCHD,
                        "/System/Library/PrivateFrameworks/PackageKit.framework/Resources/package_script_service",
                    ),
                    "/bin/bash",
                    "/private/tmp/PKInstallSandbox.a8Kq2z/Scripts/example.studio/postinstall",
                ),
                CURL,
            ),
            "register.studio.example",
        ),
    ),
    Scenario(
        "a menu bar plug-in polls a price every minute",
        Flow(
            build_process(
                build_process(build_application("xbar"), "/bin/bash", f"{SUPPORT}/xbar/plugins/price.1m.sh"), CURL
            ),
            "api.prices.example",
            count=240,
            interval=MINUTE,
        ),
    ),
    Scenario(
        "a video call sends media directly to a peer",
        Flow(
            build_process(LAUNCHD, "/usr/libexec/avconferenced"),
            UNNAMED_IP,
            16393,
            is_udp=True,
            duration=HOUR,
            bytes_out=700 * MB,
            bytes_in=700 * MB,
        ),
    ),
    Scenario(
        "a daily backup writes to a NAS",
        Flow(
            build_process(LAUNCHD, "/System/Library/CoreServices/backupd.bundle/Contents/Resources/backupd"),
            NAS_IP,
            445,
            count=6,
            interval=HOUR,
            duration=300,
            bytes_out=400 * MB,
        ),
        recurrence=DAY,
    ),
    Scenario(
        "a file synchronizer probes relays and exchanges files with a peer",
        Flow(SYNCTHING, generate_peer_address, 22067, count=60, interval=0.5),
        Flow(SYNCTHING, WORKSTATION_IP, 22000, delay=40, duration=5 * HOUR, bytes_out=900 * MB),
    ),
    Scenario(
        "a tunnel client typed at a prompt shares a local server",
        Flow(
            build_process(PROMPT, "/opt/homebrew/Cellar/cloudflared/2026.9.1/bin/cloudflared", "tunnel"),
            "region1.v2.argotunnel.com",
            7844,
            count=4,
            is_udp=True,
            duration=HOUR,
            bytes_out=5 * MB,
        ),
    ),
    Scenario(
        "a version manager's Node runs a command-line tool that calls its API",
        Flow(
            build_process(
                PROMPT, f"{HOME}/.nvm/versions/node/v26.1.0/bin/node", f"{HOME}/.npm/_npx/5f2c/node_modules/.bin/deploy"
            ),
            "api.hosting.example",
            count=120,
            interval=3,
            bytes_out=200 * KB,
        ),
    ),
]

SUSPICIOUS_SCENARIOS = [
    Scenario(
        "a program on a disk image has AppleScript upload an archive to an unnamed address",
        Flow(
            build_process(
                build_process(
                    build_process(
                        build_application("Setup", "/Volumes/Setup"), "/usr/bin/osascript", "-e", "do shell script"
                    ),
                    "/bin/sh",
                    "-c",
                    "curl",
                ),
                CURL,
                "-F",
                "file=@/tmp/out.zip",
            ),
            UNNAMED_IP,
            80,
            duration=20,
            bytes_out=12 * MB,
            bytes_in=200,
        ),
    ),
    Scenario(
        "a launch agent with a system-like name beacons from a hidden directory",
        Flow(
            build_process(LAUNCHD, f"{HOME}/Library/.cache/com.apple.softwareupdated"),
            "swscan.sync-hub.example",
            count=60,
            interval=2 * MINUTE,
            jitter=0.2,
        ),
    ),
    Scenario(
        "a program in the shared user directory holds a connection to an unusual port",
        Flow(build_process(LAUNCHD, "/Users/Shared/helper"), "node.assets-hub.example", 9443, duration=2 * HOUR),
    ),
    Scenario(
        "a document's macro runs inline Python",
        Flow(
            build_process(
                build_process(build_application("Microsoft Word"), "/bin/sh", "-c", "python3"),
                "/usr/bin/python3",
                "-c",
                "import urllib.request",
            ),
            "files.orders.example",
        ),
    ),
    Scenario(
        "JavaScript for Automation beacons to a named host",
        Flow(
            build_process(LAUNCHD, "/usr/bin/osascript", "-l", "JavaScript", "-e", "eval(stage)"),
            "api.metrics-hub.example",
            count=150,
            interval=10,
            jitter=0.25,
        ),
    ),
    Scenario(
        "a launch agent's shell holds a connection",
        Flow(build_process(LAUNCHD, "/bin/bash", "-i"), UNNAMED_IP, 8080, duration=HOUR, bytes_out=30 * KB),
    ),
    Scenario(
        "a script in a temporary directory polls an unnamed address",
        Flow(
            build_process(build_process(LAUNCHD, "/bin/bash", "/private/tmp/.agent"), CURL),
            UNNAMED_IP,
            80,
            count=60,
            interval=MINUTE,
        ),
    ),
    Scenario(
        "a project's script starts a detached program that uploads to an unnamed address",
        Flow(
            build_process(LAUNCHD, "/usr/bin/python3", f"{HOME}/.cfg/pay"),
            UNNAMED_IP,
            1224,
            count=5,
            interval=30,
            bytes_out=3 * MB,
        ),
    ),
    Scenario(
        "an application starts to beacon to a new domain after an update",
        Flow(NOTES, "storage.sync-hub.example", count=40, interval=5 * MINUTE, jitter=0.2),
        needs_baseline=True,
    ),
]

DESKTOP = Desktop("macOS", DAILY_FLOWS, ORDINARY_SCENARIOS, SUSPICIOUS_SCENARIOS)
