"""Two weeks of a simulated workstation's traffic, with planted changes. Every program and host is invented.

The traffic includes weekends, a trip with a VPN, updates and installations, a DNS stub resolver, browser tabs that
poll, rarely used programs, a developer's builds and scripts, video calls, and peer-to-peer transfers. The first
weekday depends on the seed. Times are seconds. A connection to port 53 that has a host is a lookup of that name.

All values come from one random generator, so reordering any statement changes the traffic of every seed.
"""

import random
from typing import NamedTuple

from capture.process import Ancestor, Process
from sample_pcaps.make_samples import DAY, HOUR, MINUTE, MONDAY
from sample_pcaps.synthesis import PlannedConnection, derive_address

SIMULATED_DAYS = 14
LEARNING_DAYS = 7
OVERNIGHT_DAYS = (3, 11)
"""The days after which the computer stays on all night."""
NO_SUCH_NAME = b"no such name"


class PlantedChange(NamedTuple):
    description: str
    app: str
    start: float
    destination: str
    expects_alarm: bool = True
    """If false, a note is enough."""


def build_process(path, *args):
    return Process(len(path), path, args=(path, *args))


def build_child_process(parent, child):
    return child.replace_ancestors((Ancestor(parent.pid or 0, parent.path, args=parent.args),))


def build_scripted_curl(script_path):
    return build_child_process(build_process("/usr/bin/bash", script_path), build_process("/usr/bin/curl"))


AGENT = build_process("/opt/fleet/agent")
BACKUP = build_process("/usr/bin/vaultd")
BROWSER = build_process("/opt/chromium/chromium")
CLOCK = build_process("/usr/sbin/chronyd")
EDITOR = build_process("/opt/codepad/codepad")
GIT = build_process("/usr/lib/git-core/git-remote-http")
MAIL = build_process("/usr/bin/postman")
NOTES = build_process("/opt/jotter/jotter")
PLAYER = build_process("/usr/bin/podplay")
RATES_SCRIPT = build_scripted_curl("/home/user/bin/rates.sh")
RESOLVER = build_process("/usr/sbin/dnsmasq")
TORRENT = build_process("/usr/bin/swarm")
VIDEO_CALLS = build_process("/opt/meetly/meetly")
VPN = build_process("/usr/sbin/openvpn")._replace(is_tunnel=True)


class Workstation:
    """`connections` are the planned connections in time order. A session is a (start, end) pair."""

    def __init__(self, seed):
        self._rng = random.Random(seed)
        self._start = MONDAY + seed % 7 * DAY
        self._trip_start = self._start + (LEARNING_DAYS + self._rng.randrange(1, 4)) * DAY
        self.learning_end = self._start + (LEARNING_DAYS + 0.5) * DAY
        self.connections = []
        self.planted_changes = []
        self._user_sessions = []
        self._work_sessions = []
        self._power_sessions = []
        self._site_visits = []
        """The time and the site's popularity rank of each page load."""
        for day in range(SIMULATED_DAYS):
            self._plan_sessions(self._start + day * DAY, stays_on=day in OVERNIGHT_DAYS)
        self._add_browsing()
        self._add_application_traffic()
        self._add_peer_to_peer_traffic()
        self._add_development_traffic()
        self._add_harmless_changes()
        self._plant_behavior_changes()
        self._plant_intrusions()
        self.connections.sort(key=lambda planned: planned.start)

    def _plan_sessions(self, midnight, stays_on):
        rng = self._rng
        is_workday = (midnight - MONDAY) // DAY % 7 < 5
        hour_ranges = []
        if is_workday:
            hour_ranges += [(8.5, 12.3), (13, 17.5)]
        elif rng.random() < 0.8:
            hour_ranges.append((10.5, 14))
        evening = (19.5, rng.choice((22, 22.5, 23.5)))
        if stays_on or rng.random() < 0.6:
            hour_ranges.append(evening)
        sessions = [tuple(midnight + (hour + rng.uniform(-0.3, 0.3)) * HOUR for hour in hours) for hours in hour_ranges]
        self._user_sessions += sessions
        if is_workday:
            self._work_sessions += sessions[:2]
        self._power_sessions += [*sessions[:-1], (sessions[-1][0], midnight + 32 * HOUR)] if stays_on else sessions

    def _is_on_trip(self, time):
        return self._trip_start <= time < self._trip_start + 2 * DAY

    def _get_local_ip(self, time):
        return "10.40.3.77" if self._is_on_trip(time) else "192.168.7.23"

    def _get_session_end(self, time):
        return next(end for start, end in self._user_sessions if start <= time < end)

    def _add_connection(self, process, time, host, pool_size=1, **overrides):
        """Add a connection of random size to one of the `pool_size` addresses of `host`, and sometimes its lookup."""
        rng = self._rng
        bytes_out = int(rng.lognormvariate(7, 1))
        bytes_in = int(rng.lognormvariate(9, 1.6)) + 300
        duration = rng.lognormvariate(0, 1.5)
        if host[-1].isdigit():
            ip = host
            name = None
        else:
            ip = derive_address(host, rng.randrange(pool_size) + self._is_on_trip(time))
            is_name_missed = rng.random() < 0.01 and pool_size == 1
            name = None if is_name_missed else host
        planned = PlannedConnection(
            process,
            time,
            ip,
            name,
            bytes_out=bytes_out,
            bytes_in=bytes_in,
            duration=duration,
            local_ip=self._get_local_ip(time),
        )
        self.connections.append(planned._replace(**overrides))
        if name and rng.random() < 0.3:
            self._add_lookup(process, time - 0.03, name)

    def _add_lookup(self, process, time, name, response=b""):
        """Add the query of `process` to the stub resolver, and the resolver's query to the router."""
        query = PlannedConnection(
            process=process,
            start=time,
            ip="127.0.0.53",
            host=name,
            port=53,
            bytes_out=60,
            bytes_in=120,
            duration=0.02,
            is_udp=True,
            local_ip=self._get_local_ip(time),
            response=response,
        )
        router_ip = "10.40.0.1" if self._is_on_trip(time) else "192.168.7.1"
        self.connections += [query, query._replace(process=RESOLVER, start=time + 0.001, ip=router_ip)]

    def _generate_periodic_times(self, period, jitter, sessions=None, since=0):
        """Yield the times of a timer that skips 2% of its runs. By default it runs whenever the computer is on."""
        for start, end in sessions or self._power_sessions:
            time = max(start, since) + self._rng.uniform(1, min(period, 90))
            while time < end:
                if self._rng.random() > 0.02:
                    yield time
                time += period * self._rng.uniform(1 - jitter, 1 + jitter)

    def _generate_random_times(self, mean_interval, sessions=None):
        """Yield the times of a Poisson process. By default it runs whenever the user is present."""
        for start, end in sessions or self._user_sessions:
            time = start
            while (time := time + self._rng.expovariate(1 / mean_interval)) < end:
                yield time

    def _add_browsing(self):
        rng = self._rng
        for time in self._generate_random_times(6 * MINUTE):
            rank = int(rng.paretovariate(0.4))
            site_rng = random.Random(rank)
            site_host = f"www.site{rank}.example"
            widgets = [f"x.widget{int(site_rng.paretovariate(0.5))}.example" for _ in range(site_rng.randrange(9))]
            session_end = self._get_session_end(time)
            if site_rng.random() < 0.12:  # the page polls while its tab is open
                tab_session = (time, min(session_end, time + rng.lognormvariate(6.5, 1)))
                for poll_time in self._generate_periodic_times(site_rng.choice((15, 30, 60, 120)), 0.03, [tab_session]):
                    self._add_connection(BROWSER, poll_time, f"live.site{rank}.example")
            while time < session_end:
                self._site_visits.append((time, rank))
                for index, host in enumerate([site_host, *widgets]):
                    self._add_connection(BROWSER, time + index * 0.2, host, pool_size=3, is_udp=rng.random() < 0.3)
                if rng.random() < 0.004:
                    self._add_connection(BROWSER, time + 5, site_host, bytes_out=int(rng.lognormvariate(15, 1)))
                if rng.random() >= 0.6:
                    break
                time += rng.lognormvariate(3.6, 0.7)

    def _add_application_traffic(self):
        rng = self._rng
        for time in self._generate_periodic_times(10 * MINUTE, 0.02):
            self._add_connection(MAIL, time, "imap.letterbox.example", pool_size=2, port=993)
        for time in self._generate_random_times(2 * HOUR):
            self._add_connection(
                MAIL, time, "smtp.letterbox.example", port=587, bytes_out=int(rng.lognormvariate(10.5, 1.8))
            )
            self._add_connection(MAIL, time + 60, f"img.shop{rng.randrange(300)}.example")
        for time in self._generate_periodic_times(1024, 0.01):
            self._add_connection(CLOCK, time, f"45.{rng.randrange(250)}.{rng.randrange(250)}.9", port=123, is_udp=True)
        for time in self._generate_periodic_times(5 * MINUTE, 0):  # two exact timers, which sometimes align
            self._add_connection(AGENT, time, "checkin.fleet.example")
        for time in self._generate_periodic_times(5 * MINUTE, 0):
            self._add_connection(NOTES, time, "sync.jotter.example", pool_size=2)
        for time in self._generate_periodic_times(3 * HOUR, 0.1):
            backup_size = int(rng.lognormvariate(17, 0.9))
            self._add_connection(
                BACKUP, time, "put.coldstore.example", pool_size=4, bytes_out=backup_size, duration=200
            )
        for time in self._generate_periodic_times(45, 0.1, self._work_sessions):
            version = f"4.{int((time - self._start) // (4 * DAY))}.1"
            chat_client = build_process(f"/home/user/.teamtalk/app-{version}/teamtalk")
            self._add_connection(chat_client, time, "edge.teamtalk.example", pool_size=5)
        for time in self._generate_random_times(25 * MINUTE, self._work_sessions):
            self._add_connection(EDITOR, time, rng.choice(("api.codepad.example", "market.codepad.example")))
            if rng.random() < 0.5:
                self._add_connection(GIT, time + 2, "forge.example", bytes_out=int(rng.lognormvariate(9, 2)))
        for time in self._generate_random_times(7 * HOUR, self._work_sessions):
            duration = rng.uniform(0.3, 1.2) * HOUR
            self._add_connection(VIDEO_CALLS, time, "api.meetly.example")
            relay_ip = f"52.{rng.randrange(200)}.8.{rng.randrange(1, 200)}"
            sizes = {"bytes_out": int(duration * 2e5), "bytes_in": int(duration * 3e5)}
            self._add_connection(VIDEO_CALLS, time + 3, relay_ip, port=3478, is_udp=True, duration=duration, **sizes)
        for time in self._generate_random_times(40 * MINUTE):
            self._add_connection(
                PLAYER, time, "feeds.podplay.example", pool_size=2, bytes_in=30_000_000, bytes_out=600_000
            )
        for name, mean_hours in (("ssh", 12), ("curl", 8), ("pkgtool", 14), ("mapview", 18)):
            for time in self._generate_random_times(mean_hours * HOUR):
                self._add_connection(build_process(f"/usr/bin/{name}"), time, f"host.{name}{rng.randrange(6)}.example")

    def _add_peer_to_peer_traffic(self):
        rng = self._rng
        for start in self._generate_random_times(11 * HOUR):
            end = min(self._get_session_end(start), start + rng.uniform(0.3, 1.5) * HOUR)
            for time in self._generate_random_times(4, [(start, end)]):
                peer_ip = ".".join(str(rng.randrange(11, 99)) for _ in range(4))
                is_answered = rng.random() >= 0.5
                bytes_out = int(rng.lognormvariate(10, 1.5)) if is_answered else 0
                bytes_in = 900_000 if is_answered else 0
                is_inbound = rng.random() < 0.1 and is_answered
                port = 51413 if is_inbound else rng.choice((6881, 51413, rng.randrange(1024, 65000)))
                self._add_connection(
                    TORRENT, time, peer_ip, port=port, is_inbound=is_inbound, bytes_out=bytes_out, bytes_in=bytes_in
                )

    def _add_development_traffic(self):
        rng = self._rng
        go_tool = build_process("/usr/bin/go")
        pip = build_process("/usr/bin/python3", "-m", "pip")
        interactive_curl = build_child_process(build_process("/usr/bin/bash"), build_process("/usr/bin/curl"))
        for time in self._generate_random_times(3 * HOUR, self._work_sessions):
            built_program = build_process(f"/tmp/go-build{rng.getrandbits(30)}/b001/exe/service")
            self._add_connection(build_child_process(go_tool, built_program), time, "staging.employer.example")
            self._add_connection(pip, time + 40, "files.wheels.example", bytes_in=10**7)
        for time in self._generate_random_times(2 * HOUR, self._work_sessions):
            self._add_connection(interactive_curl, time, f"api.tried{rng.randrange(200)}.example")
        for time in self._generate_periodic_times(HOUR, 0.01):
            self._add_connection(RATES_SCRIPT, time, "feed.rates.example")
        for time in self._generate_random_times(HOUR):  # a mistyped domain, and frames with unique host names
            self._add_lookup(BROWSER, time, f"www.typo{rng.getrandbits(20)}.example", NO_SUCH_NAME)
            for index in range(8):
                frame_host = f"{rng.randbytes(16).hex()}.frames.example"
                self._add_lookup(BROWSER, time + index, frame_host)
                self._add_connection(BROWSER, time + index + 0.1, frame_host)

    def _add_harmless_changes(self):
        """Add installations, system services and the VPN. None is a planted change, though some justify a note."""
        rng = self._rng
        session_starts = [start for start, _ in self._user_sessions if start > self.learning_end]
        for path, host in (("/usr/bin/tasker", "sync.todo.example"), ("/opt/sketchy/sketchy", "api.sketchy.example")):
            for time in self._generate_periodic_times(6 * MINUTE, 0.05, since=rng.choice(session_starts) + HOUR):
                self._add_connection(build_process(path), time, host)
        for name in ("fwupd", "geoclue", "apport"):
            service = build_process(f"/usr/libexec/{name}")
            time = rng.choice(session_starts) + 15 * MINUTE
            self._add_connection(service, time, f"{name}.distro.example")
            self._add_connection(service, time + 1, "ocsp.digicert.com", port=80)
        for time in self._generate_periodic_times(DAY / 4, 0.1):
            self._add_connection(build_process("/usr/bin/updater"), time, "mirror.distro.example", bytes_in=20_000_000)
        for start, end in self._user_sessions:
            if self._is_on_trip(start):
                sizes = {"bytes_out": 10**8, "bytes_in": 10**9}
                self._add_connection(
                    VPN, start, "vpn.employer.example", port=1194, is_udp=True, duration=end - start, **sizes
                )

    def _plant_change(self, description, app, destination, start=0, min_days_left=1, expects_alarm=True):
        """Record a change, and return its start. The default is a random time `min_days_left` before the end."""
        if not start:
            deadline = self._user_sessions[-1][1] - min_days_left * DAY
            session_starts = [begin for begin, _ in self._user_sessions if self.learning_end < begin < deadline]
            start = self._rng.choice(session_starts) + self._rng.uniform(0.2, 1) * HOUR
        self.planted_changes.append(PlantedChange(description, app, start, destination, expects_alarm))
        return start

    def _plant_behavior_changes(self):
        rng = self._rng
        start = self._plant_change("another program uses a known name", "chronyd", "203.0.113.66")
        self._add_connection(build_process("/var/tmp/.s/chronyd"), start, "203.0.113.66")

        start = self._plant_change(
            "one connection to a new destination", "agent", "dropzone.example", expects_alarm=False
        )
        self._add_connection(AGENT, start, "a.dropzone.example")

        start = self._plant_change("a new service at a usual host", "codepad", "codepad.example", expects_alarm=False)
        self._add_connection(EDITOR, start, "api.codepad.example", port=2222)

        start = self._plant_change("a slow beacon amid browsing", "chromium", "quietcdn.example", min_days_left=4)
        for time in self._generate_periodic_times(50 * MINUTE, 0.15, since=start):
            self._add_connection(BROWSER, time, "img.quietcdn.example")

        start = self._plant_change(
            "a jittered beacon with changing names", "chromium", "shuffle.example", min_days_left=3
        )
        for time in self._generate_periodic_times(4 * MINUTE, 0.5, since=start):
            self._add_connection(BROWSER, time, f"n{rng.getrandbits(30)}.shuffle.example")

        start = self._plant_change("an upload in small pieces", "jotter", "jotter.example", min_days_left=3)
        for time in self._generate_random_times(8 * MINUTE):
            if start < time < start + 2 * DAY:
                self._add_connection(NOTES, time, "sync.jotter.example", pool_size=2, bytes_out=500_000)

        start = self._plant_change("a large upload from the browser", "chromium", "bigdrop.example")
        self._add_connection(BROWSER, start, "up.bigdrop.example", bytes_out=900_000_000, duration=700)

        start = self._plant_change("a slow sweep of ports", "teamtalk", "192.168.7.40")
        chat_client = build_process("/home/user/.teamtalk/app-4.2.1/teamtalk")
        for index in range(60):
            self._add_connection(
                chat_client, start + 25 * index, "192.168.7.40", port=20 + 7 * index, bytes_out=0, bytes_in=0
            )

        start = self._plant_change("a connection from outside", "vaultd", "91.12.40.3")
        self._add_connection(BACKUP, start, "91.12.40.3", port=8200, is_inbound=True)

        start = self._start + 12 * DAY + 2.5 * HOUR
        self._plant_change("work at night", "git-remote-http", "forge.example", start, expects_alarm=False)
        for time in self._generate_random_times(5 * MINUTE, [(start, start + HOUR)]):
            self._add_connection(GIT, time, "forge.example")

        start = self._plant_change(
            "a routine stops", "postman", "letterbox.example", min_days_left=3, expects_alarm=False
        )
        self.connections = [
            planned
            for planned in self.connections
            if planned.start < start or (planned.process, planned.port) != (MAIL, 993)
        ]

        start = self._plant_change("one program follows another", "podplay", "site2.example", min_days_left=3)
        for time, rank in self._site_visits:
            if rank == 2 and time > start:
                self._add_connection(PLAYER, time + rng.uniform(2, 7), "feeds.podplay.example", pool_size=2)

    def _plant_intrusions(self):
        rng = self._rng
        start = self._user_sessions[0][0] + HOUR / 2
        self._plant_change("a hidden program, from the first hour", "gvfsd", "quiethost.example", start)
        for time in self._generate_periodic_times(40 * MINUTE, 0.5, since=start):
            self._add_connection(build_process("/home/user/.cache/.gv/gvfsd"), time, "c.quiethost.example")

        self._plant_change("a beacon to an unnamed address, from the first hour", "netwatch", "45.9.148.20", start)
        for time in self._generate_periodic_times(3 * MINUTE, 0.2, since=start):
            self._add_connection(build_process("/usr/local/bin/netwatch"), time, "45.9.148.20")

        start = self._plant_change("a program that is only in memory", "memfd", "stage2.example")
        self._add_connection(build_process("/memfd:x (deleted)"), start, "dl.stage2.example")

        start = self._plant_change("a remote shell", "dash", "91.200.14.9")
        self._add_connection(build_process("/usr/bin/dash", "-i"), start, "91.200.14.9", port=4444, duration=900)

        start = self._plant_change("data sent as names", "jotter", "nsdrop.example")
        for index in range(150):
            self._add_lookup(NOTES, start + 9 * index, f"{rng.randbytes(25).hex()}.nsdrop.example")

        start = self._plant_change("a run of names that do not exist", "codepad", "guessed0.example")
        for index in range(60):
            self._add_lookup(EDITOR, start + 2 * index, f"guessed{index}.example", NO_SUCH_NAME)

        start = self._plant_change("a new script runs a known tool", "curl", "pastedrop.example", expects_alarm=False)
        self._add_connection(
            build_scripted_curl("/home/user/site/node_modules/pad/setup.sh"), start, "pastedrop.example"
        )

        start = self._plant_change("a known script contacts a new destination", "curl", "rates-cdn.example")
        self._add_connection(RATES_SCRIPT, start, "rates-cdn.example")

        start = self._plant_change("a document runs a tool", "wget", "invoice.example")
        wget = build_child_process(build_process("/usr/bin/evince"), build_process("/usr/bin/wget"))
        self._add_connection(wget, start, "a.invoice.example")

        start = self._plant_change("a new program beacons to a name", "helperd", "statsync.example")
        for time in self._generate_periodic_times(10 * MINUTE, 0.3, since=start):
            self._add_connection(build_process("/home/user/Downloads/helperd"), time, "v1.statsync.example")

        start = self._plant_change("a beacon in bursts of three", "vaultd", "relaypost.example", min_days_left=3)
        for time in self._generate_periodic_times(30 * MINUTE, 0.1, since=start):
            for delay in (0, 20, 55):
                self._add_connection(BACKUP, time + delay, "in.relaypost.example")

        start = self._plant_change(
            "a program follows visits to a site that it polls", "agent", "site1.example", min_days_left=3
        )
        for time in self._generate_periodic_times(20 * MINUTE, 0.02):
            self._add_connection(AGENT, time, "status.site1.example")
        for time, rank in self._site_visits:
            if rank == 1 and time > start:
                self._add_connection(AGENT, time + rng.uniform(1, 3), "status.site1.example")
