"""Monitor a developer's ordinary work with real programs, and fail if it raises an alarm.

Usage, as root: uv run python -m tests.systems.real_work [OUTPUT_DIRECTORY [MINUTES]]. It needs `REQUIRED_PROGRAMS`, and
the system's python3 with venv. The commands are typed into interactive shells in a test bed, whose server namespace
provides DNS, SSH, the package registries and every web site. The output directory receives `live.db`, `live.pcapng` and
the terminal's text.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.support.commands import read_json_rows
from tests.support.paths import SCRIPTS_DIRECTORY
from tests.support.testbed import CHROMIUM_OPTIONS, CLIENT_IP, CURL, SERVER_IP, Testbed, find_missing_prerequisites
from tests.support.waiting import wait_until
from tests.systems.real_work_files import HOME_FILES, HOSTS, PROJECT_FILES, build_site_files, write_files

REQUIRED_PROGRAMS = ("cc", "chromium", "dnsmasq", "git", "make", "npm", "openssl", "ssh", "sshd", "tmux")
USER_ID = 4321
HOME = Path("/home/developer")
SERVER_DIRECTORY = Path("/home/server")
CERTIFICATE_PATH = SERVER_DIRECTORY / "site.pem"
ADDRESS_BY_HOST = {host: f"198.18.{index}.10" for index, host in enumerate(HOSTS)}
UNNAMED_SERVER_IP = "198.19.0.10"
COMMAND_TIMEOUT_SECONDS = 200
MAX_MINUTES = 45
"""The test bed's monitor and servers exit after 50 minutes."""

CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT")
AS_DEVELOPER = (
    *("setpriv", f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups", "env", "-i", f"--chdir={HOME}"),
    *(f"HOME={HOME}", "PATH=/usr/local/bin:/usr/bin:/bin", "SHELL=/bin/bash", "LANG=C.UTF-8"),
    *("GIT_CONFIG_NOSYSTEM=1", "NPM_CONFIG_GLOBALCONFIG=/dev/null", "PIP_CONFIG_FILE=/dev/null"),
    *("PIP_INDEX_URL=https://www.pypi.example/simple", "PIP_NO_CACHE_DIR=1"),
    *(f"{variable}={CERTIFICATE_PATH}" for variable in CERTIFICATE_VARIABLES),
)

SETUP_COMMANDS = (
    f"git clone www.git.example:{SERVER_DIRECTORY}/site/shop.git && cd shop && git config core.hooksPath .githooks",
    "npm install --foreground-scripts",
    "/usr/bin/python3 -m venv .venv",
)
BACKGROUND_COMMANDS = (
    "cd shop && npm run dev",
    "~/.config/statusbar/weather.sh",
    f"ssh -T -L 8080:localhost:80 {UNNAMED_SERVER_IP}",
    f"chromium {' '.join(CHROMIUM_OPTIONS)} --remote-debugging-port=0 https://{HOSTS[0]}/",
)
WORK_COMMANDS = (
    ".venv/bin/pip install --force-reinstall -r requirements.txt",
    "touch client.c && make test",
    "date >> notes.txt && git add -A && git commit -m 'Update the notes' && git push",
    "curl -fsS https://www.releases.example/install.sh | sh",
    f"scp build/vendor.bin www.build.example:{SERVER_DIRECTORY}",
    "make run",
    "git pull",
    "rm -r node_modules ~/.npm && npm install --foreground-scripts",
    "ssh www.build.example uptime",
    "curl -fsS http://localhost:8080/",
    """.venv/bin/python -c 'import urllib.request as r; print(r.urlopen("https://www.staging.example/").status)'""",
    "git ls-remote https://www.git.example/shop.git",
    f"curl -fsS http://{UNNAMED_SERVER_IP}:7002/health",
)


class Terminal:
    """A tmux server in the client namespace. As a daemon, it keeps this script out of its shells' ancestors."""

    def __init__(self, testbed):
        self._testbed = testbed

    def open_shell(self):
        """Return the pane id of a new interactive shell, once it shows its prompt."""
        pane_id = self._run_tmux("new-session", "-dP", "-F", "#{pane_id}").strip()
        self._wait_for_exit_status(pane_id)
        return pane_id

    def type_command(self, pane_id, command):
        self._run_tmux("send-keys", "-t", pane_id, command, "Enter")

    def run_command(self, pane_id, command):
        """Type `command`, wait for the next prompt, and assert that the exit status is 0."""
        self.type_command(pane_id, command)
        try:
            exit_status = self._wait_for_exit_status(pane_id)
            assert exit_status == 0, f"`{command}` exited with status {exit_status}"
        except AssertionError as error:
            error.add_note(self.read_text(pane_id))
            raise

    def read_text(self, pane_id):
        return self._run_tmux("capture-pane", "-pJ", "-S", "-", "-t", pane_id)

    def _run_tmux(self, *arguments):
        return self._testbed.client.run(*AS_DEVELOPER, "tmux", "-S", HOME / ".tmux-socket", *arguments).stdout

    def _wait_for_exit_status(self, pane_id):
        path = HOME / f".exit-status-{pane_id}"
        exit_status = int(wait_until(lambda: path.exists() and path.read_text(), COMMAND_TIMEOUT_SECONDS))
        path.unlink()
        return exit_status


def mount_private_files():
    """Enter a new mount namespace with an empty /home, the developer's account, and the test bed's name server."""
    os.unshare(os.CLONE_NEWNS)
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "home", "/home"], check=True)
    system_files = {
        "passwd": f"{Path('/etc/passwd').read_text()}{HOME.name}:*:{USER_ID}:{USER_ID}::{HOME}:/bin/bash\n",
        "resolv.conf": f"nameserver {SERVER_IP}\n",
    }
    write_files(SERVER_DIRECTORY, system_files)
    for file_name in system_files:
        subprocess.run(["mount", "--bind", SERVER_DIRECTORY / file_name, f"/etc/{file_name}"], check=True)


def create_files(testbed):
    """Create the home directory, the web server's files, the keys and the project's remote repository."""
    write_files(HOME, HOME_FILES)
    write_files(SERVER_DIRECTORY / "project", PROJECT_FILES)
    write_files(SERVER_DIRECTORY / "site", build_site_files())
    subprocess.run(["chown", "-R", f"{USER_ID}:{USER_ID}", HOME, SERVER_DIRECTORY], check=True)
    alternative_names = ",".join(f"DNS:{host}" for host in HOSTS)
    shell_code = f"""
        cd {SERVER_DIRECTORY}
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=example \\
            -addext subjectAltName={alternative_names} -keyout {CERTIFICATE_PATH} -out {CERTIFICATE_PATH}
        ssh-keygen -t ed25519 -N '' -f host_key
        ssh-keygen -t ed25519 -N '' -f ~/.ssh/id_ed25519
        cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys
        git -C project init && git -C project add -A && git -C project commit -m 'Add the project'
        git clone --bare project site/shop.git && git -C site/shop.git update-server-info
    """
    testbed.server.run(*AS_DEVELOPER, "sh", "-ec", shell_code)


def start_servers(testbed):
    """Assign every host's address to the server namespace, which has no route to anywhere else."""
    addresses = [*ADDRESS_BY_HOST.values(), UNNAMED_SERVER_IP]
    testbed.server.run_ip_commands(*(f"addr add {address}/32 dev lo" for address in addresses))
    testbed.client.run_ip_commands(f"route add 198.18.0.0/15 via {SERVER_IP}")
    testbed.server.run("sysctl", "net.ipv4.ip_unprivileged_port_start=0")
    records = [f"--host-record={host},{address}" for host, address in ADDRESS_BY_HOST.items()]
    dns_options = ("--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/")
    testbed.server.start(*AS_DEVELOPER, shutil.which("dnsmasq"), *dns_options, *records, stderr=subprocess.DEVNULL)
    ssh_options = ("-D", "-f", "/dev/null", "-h", SERVER_DIRECTORY / "host_key", "-o", "PidFile=none")
    testbed.server.start(*AS_DEVELOPER, shutil.which("sshd"), *ssh_options, "-o", "Subsystem=sftp internal-sftp")
    site_server = SCRIPTS_DIRECTORY / "site_server.py"
    testbed.server.start_script(SERVER_DIRECTORY / "site", CERTIFICATE_PATH, script=site_server)


def run_work_session(testbed, duration_seconds):
    """Repeat `WORK_COMMANDS` with random pauses, and at least once, while `BACKGROUND_COMMANDS` run."""
    rng = random.Random(0)
    deadline = time.monotonic() + duration_seconds
    terminal = Terminal(testbed)
    pane_id = terminal.open_shell()
    for command in SETUP_COMMANDS:
        terminal.run_command(pane_id, command)
    background_pane_ids = [terminal.open_shell() for _ in BACKGROUND_COMMANDS]
    for background_pane_id, command in zip(background_pane_ids, BACKGROUND_COMMANDS, strict=True):
        terminal.type_command(background_pane_id, command)
    # This request stands for a phone on the local network that opens the development server.
    wait_until(lambda: testbed.server.run(*CURL, f"http://{CLIENT_IP}:5173/", check=False).returncode == 0)
    commands = WORK_COMMANDS
    while commands:
        for command in commands:
            terminal.run_command(pane_id, command)
            print(command, flush=True)
            time.sleep(max(0, min(rng.uniform(3, 45), deadline - time.monotonic())))
        commands = rng.sample(WORK_COMMANDS, 4) if time.monotonic() < deadline else ()
    (testbed.directory / "terminal.txt").write_text("".join(map(terminal.read_text, [pane_id, *background_pane_ids])))


def main(output_directory="build/real_work", minutes="30"):
    if not 0 <= float(minutes) <= MAX_MINUTES:
        sys.exit(f"MINUTES must be between 0 and {MAX_MINUTES}, not {minutes}")
    missing_programs = [program for program in REQUIRED_PROGRAMS if not shutil.which(program)]
    if missing_prerequisites := [*find_missing_prerequisites(), *missing_programs]:
        sys.exit(f"missing prerequisites: {', '.join(missing_prerequisites)}")
    output_directory = Path(output_directory).absolute()
    output_directory.mkdir(parents=True, exist_ok=True)
    if any(output_directory.iterdir()):
        sys.exit(f"OUTPUT_DIRECTORY must be empty: {output_directory}")
    mount_private_files()
    with Testbed(output_directory, server_ports=(80, 7001, 7002)) as testbed:
        create_files(testbed)
        start_servers(testbed)
        testbed.start_monitor("--record", output_directory / "live.pcapng")
        run_work_session(testbed, 60 * float(minutes))
        connections = testbed.stop_monitor()
    findings = read_json_rows("findings", testbed.database)
    alarm_count = sum(finding["severity"] != "low" for finding in findings)
    for finding in findings:
        print(finding["severity"], finding["kind"], finding["app"], *finding["destinations"])
    print(f"{len(connections)} connections, {alarm_count} alarms, {len(findings) - alarm_count} notes")
    sys.exit(1 if alarm_count else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
