"""Run the tray application on real desktops, and click through from a notification to its finding.

Usage, as root: python -m tests.systems.desktops [DIRECTORY [dunst|mako|gnome]...]. Screenshots go into DIRECTORY.
It needs dbus-daemon, and then Xvfb, dunst, xdotool and ImageMagick; or sway, mako, waybar and grim; or
gnome-shell and gjs. Each desktop runs as `nobody`, with no network, and the monitor has a scripted helper.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from capture.process import Process
from netappmine.store.atomic_files import write_private_file
from netappmine.store.paths import get_history_path, get_settings_path, get_state_path
from netappmine.system.desktop_integration import format_menu_entry
from tests.support.commands import NETAPPMINE_COMMAND
from tests.support.scripted_monitor import MonitorFixture
from tests.support.testbed import AS_NOBODY_WITH_READ_ACCESS, NOBODY
from tests.support.waiting import wait_until

WIDTH = 1400
HEIGHT = 900
OTHER_WINDOW_SOURCE = """
from PySide6.QtWidgets import QApplication, QLabel
application = QApplication()
window = QLabel(windowTitle="other")
window.show()
application.exec()
"""


def run_command(*command):
    """Return the command's output, whatever its exit status."""
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=30).stdout


class Desktop(ExitStack):
    """A desktop session, whose processes are terminated on exit."""

    def start_process(self, *command, **options):
        options = {"stderr": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "text": True} | options
        process = self.enter_context(subprocess.Popen(command, **options))
        self.callback(process.terminate)
        return process

    def start_session_bus(self):
        bus = self.start_process("dbus-daemon", "--session", "--print-address", stdout=subprocess.PIPE)
        return bus.stdout.readline().strip()

    def wait_for_wayland(self):
        runtime_directory = Path(os.environ["XDG_RUNTIME_DIR"])
        name = wait_until(lambda: list(runtime_directory.glob("wayland-?")), 60)[0].name
        os.environ.update(WAYLAND_DISPLAY=name, QT_QPA_PLATFORM="wayland")


class Dunst(Desktop):
    """X11, with no tray."""

    def start_session(self):
        screen = f"{WIDTH}x{HEIGHT}x24"
        server = self.start_process("Xvfb", "-displayfd", "1", "-screen", "0", screen, stdout=subprocess.PIPE)
        os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"
        self.start_process("dunst")

    def save_screenshot(self, path):
        run_command("import", "-window", "root", path)

    def click_notification(self):
        run_command("xdotool", "mousemove", WIDTH - 100, 80, "click", 2)  # dunst's button for the default action

    def has_focused_window(self):
        return bool(run_command("xdotool", "search", "--onlyvisible", "--name", "^NetAppMine$"))


class Mako(Desktop):
    """sway, with waybar's tray."""

    def start_session(self):
        os.environ.update(WLR_BACKENDS="headless", WLR_RENDERER="pixman", WLR_LIBINPUT_NO_DEVICES="1")
        Path("sway").write_text(f"output * resolution {WIDTH}x{HEIGHT}\nxwayland disable\n")
        Path("bar").write_text('{"modules-left": ["tray"], "height": 30}')
        self.start_process("sway", "-c", "sway")
        self.wait_for_wayland()
        sockets = wait_until(lambda: list(Path(os.environ["XDG_RUNTIME_DIR"]).glob("sway-ipc*")))
        os.environ["SWAYSOCK"] = str(sockets[0])
        self.start_process("mako")
        self.start_process("waybar", "-c", "bar")

    def save_screenshot(self, path):
        run_command("grim", path)

    def click_notification(self):
        run_command("makoctl", "invoke")  # a headless seat has no pointer; this is what a click does

    def has_focused_window(self):
        def contains_focused_window(node):
            children = node["nodes"] + node["floating_nodes"]
            return (node["focused"] and node.get("app_id") == "netappmine") or any(
                map(contains_focused_window, children)
            )

        return contains_focused_window(json.loads(run_command("swaymsg", "-t", "get_tree")))

    def verify_relaunch(self):
        """Close the window, and verify that launching the application again opens it."""
        run_command("swaymsg", "kill")
        wait_until(lambda: not self.has_focused_window())
        time.sleep(2)  # for the window's process to exit
        run_command(*NETAPPMINE_COMMAND)
        wait_until(self.has_focused_window, 30)
        time.sleep(3)  # for the window to be drawn


class Gnome(Desktop):
    """Wayland, with no tray."""

    def start_session(self):
        os.environ["DBUS_SYSTEM_BUS_ADDRESS"] = self.start_session_bus()
        screen = f"--virtual-monitor={WIDTH}x{HEIGHT}"
        self.start_process("gnome-shell", "--headless", "--wayland", "--no-x11", "--unsafe-mode", screen)
        self.wait_for_wayland()
        wait_until(lambda: "false" in self._evaluate_script("Main.layoutManager._startingUp").split(",")[-1], 90)
        self._evaluate_script(
            "Main.overview.hide(); Main.messageTray.getSources().forEach(source => source.destroy());"
            "const seat = imports.gi.Clutter.get_default_backend().get_default_seat();"
            "global.pointer = seat.create_virtual_device(0)"
        )

    def _call_shell_method(self, interface, method, *arguments):
        path = "/" + interface.replace(".", "/")
        return run_command(
            "gdbus", "call", "-e", "-d", "org.gnome.Shell", "-o", path, "-m", f"{interface}.{method}", *arguments
        )

    def _evaluate_script(self, script):
        return self._call_shell_method("org.gnome.Shell", "Eval", script)

    def save_screenshot(self, path):
        self._call_shell_method("org.gnome.Shell.Screenshot", "Screenshot", "false", "false", path)

    def click_notification(self):
        for step in (f"absolute_motion(0, {WIDTH // 2}, 70)", "button(0, 1, 1)", "button(0, 1, 0)"):
            self._evaluate_script(f"global.pointer.notify_{step}")
            time.sleep(0.3)

    def has_focused_window(self):
        return "netappmine" in self._evaluate_script("global.display.focus_window?.get_wm_class()")

    def verify_relaunch(self):
        """Cover the window, and verify that the menu entry raises it. Only such a launch has an activation token."""
        self.start_process(sys.executable, "-c", OTHER_WINDOW_SOURCE)
        wait_until(
            lambda: (
                "other" in self._evaluate_script("global.get_window_actors().map(actor => actor.meta_window.title)")
            ),
            30,
        )
        self._evaluate_script(
            "Main.activateWindow(global.get_window_actors()"
            ".find(actor => actor.meta_window.title == 'other').meta_window)"
        )
        wait_until(lambda: not self.has_focused_window())
        entry = Path("relaunch.desktop").absolute()
        entry.write_text(
            format_menu_entry(["/usr/bin/env", *NETAPPMINE_COMMAND])  # GLib refuses a program in root's home
        )
        launched = self._evaluate_script(
            f"imports.gi.Gio.DesktopAppInfo.new_from_filename('{entry}')"
            ".launch([], global.create_app_launch_context(global.display.get_current_time_roundtrip(), -1))"
        )
        assert launched.startswith("(true"), launched
        wait_until(self.has_focused_window, 30)


DESKTOPS = {"dunst": Dunst, "mako": Mako, "gnome": Gnome}


def verify_notification_click(name, output_directory):
    with DESKTOPS[name]() as desktop, MonitorFixture(get_history_path()) as monitor:
        os.environ["DBUS_SESSION_BUS_ADDRESS"] = desktop.start_session_bus()
        desktop.start_session()
        write_private_file(get_settings_path(), 'learning = "60s"')
        monitor.start().helper.report_connection()
        monitor.helper.advance_clock(70)
        tray = desktop.start_process(*NETAPPMINE_COMMAND, "gui", "--hidden", stderr=None)
        time.sleep(6)  # long enough for a window to open by mistake
        assert not psutil.Process(tray.pid).children(), "`gui --hidden` started a window process"
        monitor.helper.report_connection(Process(9, "/tmp/.x/kworkerd"), "203.0.113.7")
        monitor.helper.advance_clock(100)
        wait_until(get_state_path("notified.json").exists, 60)
        time.sleep(1.5)  # for the desktop to draw the notification
        desktop.save_screenshot(output_directory / f"{name}-notification.png")
        desktop.click_notification()
        wait_until(desktop.has_focused_window, 40)
        time.sleep(5)  # for the window to load the finding
        desktop.save_screenshot(output_directory / f"{name}-finding.png")
        assert psutil.Process(tray.pid).children()
        print(f"{name}: no window at first; the notification was shown, and a click opened the window")
        if name != "dunst":
            desktop.verify_relaunch()
            assert tray.poll() is None
            desktop.save_screenshot(output_directory / f"{name}-relaunch.png")
            print(f"{name}: launching it again brought the window back")


def main(output_directory="build/desktops", *names):
    output_directory = Path(output_directory).absolute()
    if os.geteuid() == 0:
        output_directory.mkdir(parents=True, exist_ok=True)
        os.chown(output_directory, NOBODY, NOBODY)
        isolated_command = [
            "unshare",
            "--net",
            *AS_NOBODY_WITH_READ_ACCESS,
            sys.executable,
            "-B",
            "-m",
            __spec__.name,
            output_directory,
        ]
        sys.exit(max(subprocess.run([*isolated_command, name]).returncode for name in names or DESKTOPS))
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()
        os.environ.update(HOME=home, XDG_RUNTIME_DIR=home, PATH="/usr/bin:/bin", LANG="C.UTF-8")
        os.chdir(home)
        verify_notification_click(names[0], output_directory)


if __name__ == "__main__":
    main(*sys.argv[1:])
