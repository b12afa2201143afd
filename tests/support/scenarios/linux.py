"""Scenarios on a developer's Linux desktop."""

from sample_pcaps.make_samples import DAY, HOUR, MINUTE
from tests.support.scenarios.definitions import (
    KB,
    MB,
    NAS_IP,
    PRINTER_IP,
    UNNAMED_IP,
    WEEK,
    WORKSTATION_IP,
    Desktop,
    Flow,
    Scenario,
    build_process,
    derive_public_address,
    generate_lan_address,
    generate_peer_address,
    generate_site_name,
)

HOME = "/home/user"
PROJECT = f"{HOME}/src/shop"
INIT = build_process(None, "/usr/lib/systemd/systemd", pid=1, uid=0, cwd="/")
USER_MANAGER = build_process(INIT, "/usr/lib/systemd/systemd", "--user", uid=1000, cwd=HOME)
SESSION = build_process(USER_MANAGER, "/usr/bin/gnome-shell")
FILE_MANAGER = build_process(SESSION, "/usr/bin/nautilus")
PROMPT = build_process(build_process(SESSION, "/usr/libexec/gnome-terminal-server"), "/usr/bin/bash", cwd=PROJECT)
CRON_JOB = build_process(build_process(INIT, "/usr/sbin/cron", "-f"), "/usr/bin/dash", "-c", "job", uid=1000, cwd=HOME)
BROWSER = build_process(SESSION, "/usr/lib/firefox/firefox")
MAIL = build_process(SESSION, "/usr/lib/thunderbird/thunderbird")
EDITOR = build_process(SESSION, "/usr/share/code/code")
OFFICE = build_process(MAIL, "/usr/lib/libreoffice/program/soffice.bin", "/tmp/pid-4100/order.odt")
MUSIC = build_process(SESSION, "/usr/share/spotify/spotify")
CALENDAR = build_process(SESSION, "/usr/bin/gnome-calendar")
CALLS = build_process(SESSION, "/opt/zoom/zoom")
TORRENT = build_process(SESSION, "/usr/bin/transmission-gtk")
STEAM = build_process(SESSION, f"{HOME}/.local/share/Steam/ubuntu12_32/steam")
NPM = build_process(PROMPT, "/usr/bin/node", "/usr/share/nodejs/npm/bin/npm-cli.js", "install")
PIP = build_process(PROMPT, "/usr/bin/python3.13", f"{PROJECT}/.venv/bin/pip", "install", "-r", "requirements.txt")
WEB_SERVER = build_process(INIT, "/usr/sbin/apache2", "-k", "start", uid=33)
CURL = "/usr/bin/curl"
SSH = "/usr/bin/ssh"
PYTHON = "/usr/bin/python3.13"


def build_script(parent, *arguments):
    return build_process(parent, "/usr/bin/bash", *arguments)


def build_service(parent, unit, path, *arguments):
    return build_process(parent, path, *arguments, cgroup=f"/system.slice/{unit}.service")


def build_appimage(name):
    return build_process(
        FILE_MANAGER,
        f"/tmp/.mount_{name[:6]}k3Jd9a/{name}",
        environment=(("APPIMAGE", f"{HOME}/Downloads/{name}.AppImage"),),
        fuse_source=f"{name}.AppImage",
        origin=f"/{name}",
    )


DAILY_FLOWS = [
    Flow(BROWSER, generate_site_name, count=60, interval=8 * MINUTE, jitter=1, bytes_in=300 * KB),
    Flow(MAIL, "imap.post.example", 993, count=16, interval=30 * MINUTE, delay=40),
    Flow(EDITOR, "update.code.visualstudio.com", count=4, interval=2 * HOUR, delay=100),
    Flow(MUSIC, "spclient.wg.spotify.com", count=6, interval=HOUR, jitter=1, delay=200),
    Flow(CALENDAR, "dav.post.example", count=8, interval=HOUR, delay=300),
]

ORDINARY_SCENARIOS = [
    Scenario(
        "ssh typed at a prompt holds a session to an unnamed address on a custom port",
        Flow(
            build_process(PROMPT, SSH, "-p", "2222", UNNAMED_IP),
            UNNAMED_IP,
            2222,
            duration=3 * HOUR,
            bytes_out=400 * KB,
            bytes_in=3 * MB,
        ),
    ),
    Scenario(
        "a git hook posts to a chat webhook",
        Flow(
            build_process(build_script(build_process(PROMPT, "/usr/bin/git", "push"), ".git/hooks/pre-push"), CURL),
            "hooks.slack.com",
            count=3,
            interval=20 * MINUTE,
            jitter=0.8,
        ),
    ),
    Scenario(
        "a status bar script polls the weather and the public address",
        *(
            Flow(
                build_process(
                    build_script(build_process(SESSION, "/usr/bin/waybar"), f"{HOME}/.config/waybar/status.sh"), CURL
                ),
                host,
                count=60,
                interval=5 * MINUTE,
            )
            for host in ("wttr.in", "ifconfig.me")
        ),
    ),
    Scenario(
        "a shell framework checks for its update",
        Flow(
            build_process(build_process(PROMPT, "/usr/bin/zsh", f"{HOME}/.oh-my-zsh/tools/upgrade.sh"), CURL),
            "api.github.com",
        ),
    ),
    Scenario(
        "a script in a dotfiles repository downloads a tool",
        Flow(
            build_process(build_script(PROMPT, f"{HOME}/.dotfiles/bootstrap.sh"), "/usr/bin/wget"),
            "downloads.fonts.example",
            bytes_in=9 * MB,
        ),
    ),
    Scenario(
        "npm makes hundreds of connections to a company's registry",
        Flow(NPM, "npm.corp.example", count=400, interval=0.2, jitter=1, bytes_in=90 * KB),
    ),
    Scenario(
        "an npm install script downloads a prebuilt binary",
        Flow(NPM, "registry.npmjs.org", count=15, interval=0.1),
        Flow(
            build_process(
                build_process(NPM, "/usr/bin/dash", "-c", "node install.js"),
                "/usr/bin/node",
                "install.js",
                cwd=f"{PROJECT}/node_modules/imaging",
            ),
            "binaries.imaging.example",
            delay=8,
            bytes_in=30 * MB,
        ),
    ),
    Scenario(
        "pip builds a source package in a temporary directory, which downloads a library",
        Flow(PIP, "pypi.org"),
        Flow(
            build_process(PIP, PYTHON, "/tmp/pip-install-8f2kq1/native/setup.py", "bdist_wheel"),
            "github.com",
            delay=6,
            bytes_in=4 * MB,
        ),
    ),
    Scenario(
        "an installer that is piped to a shell runs its second stage from a temporary directory",
        Flow(build_process(PROMPT, CURL), "sh.rustup.rs"),
        Flow(
            build_process(build_process(PROMPT, "/usr/bin/dash"), "/tmp/tmp.Xq81LmZp0c/rustup-init"),
            "static.rust-lang.org",
            count=6,
            delay=5,
            bytes_in=40 * MB,
        ),
    ),
    Scenario(
        "a vendor's installer in Downloads fetches its components",
        Flow(BROWSER, "www.toolkit.example", delay=-90),
        Flow(
            build_process(PROMPT, f"{HOME}/Downloads/toolkit-online-installer.run"),
            "download.toolkit.example",
            count=40,
            interval=6,
            jitter=1,
            bytes_in=20 * MB,
        ),
    ),
    Scenario(
        "go run builds a program in a temporary directory that queries a database",
        Flow(
            build_process(
                build_process(PROMPT, "/usr/local/go/bin/go", "run", "."), "/tmp/go-build2841937/b001/exe/migrate"
            ),
            "db.staging.corp.example",
            5432,
            duration=40,
        ),
    ),
    Scenario(
        "a test binary makes hundreds of requests to a staging server",
        Flow(
            build_process(
                build_process(PROMPT, f"{HOME}/.cargo/bin/cargo", "test"),
                f"{PROJECT}/target/debug/deps/api-3f9c1a7be2d04c55",
            ),
            "api.staging.corp.example",
            count=300,
            interval=0.3,
            jitter=1,
        ),
    ),
    Scenario(
        "a load test typed at a prompt targets a server on the local network",
        Flow(build_process(PROMPT, "/usr/bin/ab", "-n", "600"), WORKSTATION_IP, 8080, count=600, interval=0.05),
    ),
    Scenario(
        "watch repeats a health check with curl",
        Flow(
            build_process(
                build_process(build_process(PROMPT, "/usr/bin/watch", "curl"), "/usr/bin/dash", "-c", "curl"), CURL
            ),
            "staging.corp.example",
            count=300,
        ),
    ),
    Scenario(
        "inline Python typed at a prompt requests a page",
        Flow(
            build_process(PROMPT, PYTHON, "-c", "import requests; print(requests.get('https://api.corp.example').ok)"),
            "api.corp.example",
        ),
    ),
    Scenario(
        "a developer shares a local server through a tunnel service",
        Flow(
            build_process(PROMPT, f"{HOME}/.local/bin/ngrok", "http", "3000"),
            "connect.ngrok-agent.com",
            duration=2 * HOUR,
            bytes_out=8 * MB,
        ),
    ),
    Scenario(
        "kubectl holds a port forward to an unnamed cluster address",
        Flow(
            build_process(PROMPT, "/usr/local/bin/kubectl", "port-forward", "svc/db", "5432"),
            UNNAMED_IP,
            6443,
            duration=2 * HOUR,
            bytes_out=MB,
            bytes_in=5 * MB,
        ),
    ),
    Scenario(
        "Ansible configures twenty hosts over ssh",
        Flow(
            build_process(build_process(PROMPT, PYTHON, "/usr/bin/ansible-playbook", "site.yml"), SSH),
            lambda rng: f"10.20.0.{rng.randint(10, 29)}",
            22,
            count=80,
            interval=1,
            jitter=1,
            duration=8,
            bytes_out=120 * KB,
        ),
    ),
    Scenario(
        "a Terraform provider in a project's dot-directory polls its API",
        Flow(
            build_process(
                build_process(PROMPT, "/usr/bin/terraform", "apply"),
                f"{PROJECT}/.terraform/providers/aws/linux_amd64/terraform-provider-aws_v6",
            ),
            "ec2.eu-west-1.amazonaws.com",
            count=70,
            interval=10,
        ),
    ),
    Scenario(
        "an editor's extension runs its own binary from a dot-directory",
        Flow(
            build_process(EDITOR, f"{HOME}/.vscode/extensions/assist-1.4.0/bin/language_server"),
            "api.assist.example",
            count=150,
            interval=40,
            jitter=1,
            bytes_out=30 * KB,
        ),
    ),
    Scenario(
        "an editor fetches a repository every three minutes",
        Flow(
            build_process(build_process(EDITOR, "/usr/bin/git", "fetch"), SSH),
            "git.corp.example",
            22,
            count=100,
            interval=3 * MINUTE,
        ),
    ),
    Scenario(
        "a test runner starts a browser from its cache",
        Flow(
            build_process(
                build_process(PROMPT, "/usr/bin/node", f"{PROJECT}/node_modules/.bin/playwright", "test"),
                f"{HOME}/.cache/ms-playwright/chromium-1200/chrome-linux/chrome",
                "--headless",
            ),
            "staging.corp.example",
            count=200,
            interval=1,
            jitter=1,
        ),
    ),
    Scenario(
        "a container image is pushed for the first time",
        Flow(
            build_service(INIT, "docker", "/usr/bin/dockerd"),
            "registry-1.docker.io",
            count=5,
            duration=90,
            bytes_out=150 * MB,
        ),
        earlier_flows=[
            Flow(build_service(INIT, "docker", "/usr/bin/dockerd"), "registry-1.docker.io", bytes_in=50 * MB)
        ],
    ),
    Scenario(
        "scp typed at a prompt uploads a large file",
        Flow(
            build_process(build_process(PROMPT, "/usr/bin/scp", "dump.sql", "build:"), SSH),
            "build.corp.example",
            22,
            duration=200,
            bytes_out=800 * MB,
            bytes_in=2 * MB,
        ),
    ),
    Scenario(
        "a phone opens a development server",
        Flow(
            build_process(PROMPT, "/usr/bin/node", f"{PROJECT}/node_modules/.bin/vite", "--host"),
            WORKSTATION_IP,
            5173,
            count=12,
            is_inbound=True,
            bytes_out=200 * KB,
        ),
    ),
    Scenario(
        "an AppImage in Downloads synchronizes every five minutes",
        Flow(build_appimage("notebook"), "sync.notebook.example", count=70, interval=5 * MINUTE),
    ),
    Scenario(
        "a game from Steam plays on an unnamed server",
        Flow(STEAM, "api.steampowered.com"),
        Flow(
            build_process(STEAM, f"{HOME}/.local/share/Steam/steamapps/common/Arena/arena.x86_64"),
            UNNAMED_IP,
            27015,
            is_udp=True,
            delay=60,
            duration=HOUR,
            bytes_out=40 * MB,
            bytes_in=120 * MB,
        ),
    ),
    Scenario(
        "a first video call sends media to an unnamed relay",
        Flow(CALLS, "zoom.us"),
        Flow(
            CALLS, UNNAMED_IP, 8801, count=3, is_udp=True, delay=5, duration=HOUR, bytes_out=200 * MB, bytes_in=300 * MB
        ),
    ),
    Scenario(
        "a browser's call sends media directly to a peer",
        Flow(BROWSER, "stun.l.google.com", 19302, is_udp=True),
        Flow(
            BROWSER,
            UNNAMED_IP,
            51734,
            is_udp=True,
            delay=2,
            duration=40 * MINUTE,
            bytes_out=400 * MB,
            bytes_in=380 * MB,
        ),
    ),
    Scenario(
        "a torrent client exchanges data with hundreds of peers",
        Flow(TORRENT, "tracker.distribution.example", 6969, count=4, interval=30 * MINUTE),
        Flow(
            TORRENT,
            generate_peer_address,
            range(10_000, 60_000),
            count=200,
            interval=20,
            jitter=1,
            duration=200,
            bytes_out=3 * MB,
            bytes_in=15 * MB,
        ),
        Flow(TORRENT, generate_peer_address, 6881, count=120, interval=20, jitter=1, is_unanswered=True),
        Flow(TORRENT, generate_peer_address, 51413, count=30, interval=100, jitter=1, is_inbound=True),
    ),
    Scenario(
        "a VPN client holds a connection to an unnamed server",
        Flow(
            build_process(build_service(INIT, "NetworkManager", "/usr/sbin/NetworkManager"), "/usr/sbin/openvpn"),
            UNNAMED_IP,
            1194,
            is_udp=True,
            duration=6 * HOUR,
            bytes_out=150 * MB,
            bytes_in=900 * MB,
        ),
    ),
    Scenario(
        "a mesh VPN probes its relays and a peer",
        *(
            Flow(
                build_service(INIT, "tailscaled", "/usr/sbin/tailscaled"),
                address,
                port,
                count=150,
                interval=25,
                is_udp=True,
            )
            for address, port in ((derive_public_address("relay.example"), 3478), (UNNAMED_IP, 41641))
        ),
    ),
    Scenario(
        "the print service polls a printer every five seconds",
        Flow(build_service(INIT, "cups-browsed", "/usr/sbin/cups-browsed"), PRINTER_IP, 631, count=500, interval=5),
    ),
    Scenario(
        "a cron script checks a NAS every minute",
        Flow(
            build_process(build_script(CRON_JOB, f"{HOME}/bin/check-nas.sh"), CURL),
            NAS_IP,
            5000,
            count=240,
            interval=MINUTE,
        ),
    ),
    Scenario(
        "a daily backup uploads to object storage",
        Flow(
            build_process(build_script(CRON_JOB, f"{HOME}/.local/bin/backup.sh"), "/usr/bin/restic", "backup"),
            "s3.us-west-004.backblazeb2.com",
            count=5,
            duration=400,
            bytes_out=90 * MB,
        ),
        recurrence=DAY,
    ),
    Scenario(
        "a weekly script copies files to a server",
        Flow(
            build_process(build_process(build_script(CRON_JOB, f"{HOME}/bin/weekly.sh"), "/usr/bin/rsync"), SSH),
            "vault.offsite.example",
            22,
            duration=600,
            bytes_out=500 * MB,
        ),
        recurrence=WEEK,
    ),
    Scenario(
        "a cron script updates a dynamic DNS record",
        Flow(
            build_process(build_script(CRON_JOB, f"{HOME}/duckdns/duck.sh"), CURL),
            "www.duckdns.org",
            count=72,
            interval=5 * MINUTE,
        ),
        recurrence=DAY,
    ),
    Scenario(
        "a browser keeps running after an update deleted its file",
        Flow(
            BROWSER._replace(path=f"{BROWSER.path} (deleted)"), generate_site_name, count=30, interval=MINUTE, jitter=1
        ),
    ),
    Scenario(
        "an application contacts one unnamed address in its own network",
        Flow(MUSIC, derive_public_address("access.spotify.com"), 4070, duration=2 * HOUR, bytes_out=80 * KB),
    ),
]

SUSPICIOUS_SCENARIOS = [
    Scenario(
        "a shell's standard input is a connection to a named host",
        Flow(
            build_process(CRON_JOB, "/usr/bin/bash", "-i", is_stdin_socket=True),
            "cdn.relay.example",
            duration=20 * MINUTE,
        ),
    ),
    Scenario(
        "a shell holds a connection to a private address",
        Flow(build_script(CRON_JOB, "-i"), WORKSTATION_IP, 9001, duration=40 * MINUTE, bytes_out=40 * KB),
    ),
    Scenario(
        "a web server's child runs inline Python that holds a connection",
        Flow(
            build_process(
                build_process(WEB_SERVER, "/usr/bin/dash", "-c", "python3"), PYTHON, "-c", "import socket,os,pty"
            ),
            UNNAMED_IP,
            duration=30 * MINUTE,
        ),
    ),
    Scenario(
        "a web server's child downloads from an unnamed address",
        Flow(
            build_process(build_process(WEB_SERVER, "/usr/bin/dash", "-c", "wget"), "/usr/bin/wget"),
            UNNAMED_IP,
            80,
            bytes_in=2 * MB,
        ),
    ),
    Scenario(
        "a document's macro runs curl",
        Flow(
            build_process(build_process(OFFICE, "/usr/bin/dash", "-c", "curl"), CURL),
            "files.orders.example",
            bytes_in=900 * KB,
        ),
    ),
    Scenario(
        "a program in shared memory beacons to a named host",
        Flow(build_process(INIT, "/dev/shm/agent"), "api.metrics-hub.example", count=60, interval=MINUTE, jitter=0.3),
    ),
    Scenario(
        "a program that exists only in memory connects once",
        Flow(build_process(INIT, "/memfd:x (deleted)"), "static.assets-hub.example"),
    ),
    Scenario(
        "a program deletes itself and holds a connection",
        Flow(build_process(INIT, "/var/tmp/update (deleted)"), "node.assets-hub.example", duration=2 * HOUR),
    ),
    Scenario(
        "a program with a kernel thread's name connects to a mining pool",
        Flow(
            build_process(CRON_JOB, "/tmp/.X11-cache/kworker"),
            "pool.supportxmr.com",
            3333,
            duration=4 * HOUR,
            bytes_out=200 * KB,
        ),
    ),
    Scenario(
        "a program with a system service's name beacons from a configuration directory",
        Flow(
            build_service(USER_MANAGER, "dbus-session", f"{HOME}/.config/dbus/dbus-daemon"),
            "time.sync-hub.example",
            count=40,
            interval=5 * MINUTE,
            jitter=0.2,
        ),
    ),
    Scenario(
        "an unpackaged program in a system directory beacons to an unnamed address",
        Flow(
            build_service(INIT, "netcheck", "/usr/local/sbin/netcheck"),
            UNNAMED_IP,
            8443,
            count=90,
            interval=MINUTE,
            jitter=0.1,
        ),
    ),
    Scenario(
        "an unpackaged program beacons to a private address every five seconds",
        Flow(build_process(INIT, f"{HOME}/.local/share/helper"), WORKSTATION_IP, 8888, count=600, interval=5),
    ),
    Scenario(
        "an npm install script posts to an unnamed address",
        Flow(
            build_process(build_process(NPM, "/usr/bin/dash", "-c", "curl -d @-"), CURL),
            UNNAMED_IP,
            8080,
            bytes_out=14 * KB,
            bytes_in=200,
        ),
    ),
    Scenario(
        "an npm install script posts to a request collector",
        Flow(
            build_process(
                build_process(NPM, "/usr/bin/dash", "-c", "node setup.js"),
                "/usr/bin/node",
                "setup.js",
                cwd=f"{PROJECT}/node_modules/colour-utils",
            ),
            "webhook.site",
            bytes_out=60 * KB,
            bytes_in=300,
        ),
    ),
    Scenario(
        "a Python package's setup script posts to an unnamed address",
        Flow(
            build_process(PIP, PYTHON, "/tmp/pip-install-1m2xw9/reqests/setup.py", "egg_info"),
            UNNAMED_IP,
            80,
            bytes_out=9 * KB,
            bytes_in=200,
        ),
    ),
    Scenario(
        "an inline cron command fetches from a paste site every minute",
        Flow(build_process(CRON_JOB, CURL), "pastebin.com", count=90, interval=MINUTE),
    ),
    Scenario(
        "encoded inline Python without a terminal beacons to a named host",
        Flow(
            build_process(USER_MANAGER, PYTHON, "-c", "import base64;exec(base64.b64decode('cGFzcw=='))"),
            "mail.sync-hub.example",
            count=80,
            interval=30,
            jitter=0.2,
        ),
    ),
    Scenario(
        "a program in Downloads looks up the public address and uploads to a chat bot",
        Flow(build_process(FILE_MANAGER, f"{HOME}/Downloads/wallet-tool"), "api.ipify.org"),
        Flow(
            build_process(FILE_MANAGER, f"{HOME}/Downloads/wallet-tool"), "api.telegram.org", delay=8, bytes_out=6 * MB
        ),
    ),
    Scenario(
        "a script in a temporary directory uploads an archive to a file-sharing site",
        Flow(
            build_process(build_script(CRON_JOB, "/tmp/.s.sh"), CURL, "-T", "/tmp/a.tgz"),
            "transfer.sh",
            duration=100,
            bytes_out=300 * MB,
        ),
    ),
    Scenario(
        "a program in a temporary directory scans the local network for ssh",
        Flow(
            build_process(INIT, "/var/tmp/scan"), generate_lan_address, 22, count=200, interval=0.1, is_unanswered=True
        ),
    ),
    Scenario(
        "a script sends data in DNS names",
        Flow(
            build_process(CRON_JOB, PYTHON, f"{HOME}/.cache/sync.py"),
            lambda rng: f"{rng.randbytes(28).hex()}.t.sync-hub.example",
            53,
            count=300,
            interval=0.5,
        ),
    ),
    Scenario(
        "netcat without a terminal holds a connection to an unnamed address",
        Flow(build_process(CRON_JOB, "/usr/bin/ncat", "-e", "/bin/sh"), UNNAMED_IP, 1337, duration=HOUR),
    ),
    Scenario(
        "a quiet application starts to beacon to a new domain",
        Flow(CALENDAR, "stats.sync-hub.example", count=120, interval=MINUTE, jitter=0.2),
        needs_baseline=True,
    ),
    Scenario(
        "a quiet application uploads 400 MB to a new domain",
        Flow(CALENDAR, "store.sync-hub.example", duration=10 * MINUTE, bytes_out=400 * MB),
        needs_baseline=True,
    ),
]

DESKTOP = Desktop("Linux", DAILY_FLOWS, ORDINARY_SCENARIOS, SUSPICIOUS_SCENARIOS)
