import pytest

from capture.constants import TCP, UDP
from capture.hostnames.resolved_names import ResolvedName
from capture.live.enforcer.kernel_abi import ProcessMode
from capture.live.enforcer.messages import DnsAnswer, FlowQuery
from capture.process import Ancestor, Process
from netappmine.attribution.desktop_entries import DesktopApplications, DesktopEntry
from netappmine.attribution.program_paths import get_path_key
from netappmine.concepts.addresses import get_address_zone
from netappmine.engine.firewall.flow_names import FlowNameCache
from netappmine.engine.firewall.rule_evaluator import RuleEvaluator, RuleSet
from netappmine.model.rules import Rule
from tests.support import rule_model
from tests.support.user_catalog import write_user_purposes

PYTHON = "/usr/bin/python3"
RESOLVER = Process(9, "/usr/lib/systemd/systemd-resolved")
DESKTOP = DesktopApplications(
    [
        DesktopEntry("browser", "Browser", "", ("/opt/browser/start-browser", "%u"), is_graphical=True),
        DesktopEntry("editor", "Editor", "", ("/usr/bin/editor",), is_graphical=False),
        DesktopEntry("idle", "Python", "", (PYTHON,), is_graphical=True),
    ]
)


def build_process(*commands):
    """`commands` are the command lines of the process and of its ancestors."""
    process, *ancestors = (Ancestor(9, line.split()[0], args=tuple(line.split())) for line in commands)
    return process.to_process().replace_ancestors(tuple(ancestors))


def build_script_process(*scripts):
    return build_process(*(f"{PYTHON} /opt/{script}" for script in scripts))


class EvaluatorSystem:
    """Queries the evaluator in the order that the gate does."""

    policy_actions = ("ask", "deny")

    def __init__(self, *rules):
        self.set_interface(rule_model.INTERFACES[0])
        self.flow_names = FlowNameCache()
        self.set_rules(rules)

    def set_rules(self, rules):
        known_app_keys = {f"python:/opt/{rule_model.KNOWN_SCRIPT}"}
        rule_set = RuleSet(
            rules,
            desktop_applications=DESKTOP,
            known_app_keys=known_app_keys,
            resolver_ips=[rule_model.RESOLVER_ADDRESS],
        )
        self.evaluator = RuleEvaluator(rule_set, self.flow_names, get_address_zone, lambda _: self._interface)

    def set_interface(self, interface):
        self._interface = interface

    def get_path_key(self, script):
        return get_path_key(f"/opt/{script}")

    def evaluate_flow(self, process, ip="45.9.1.1", port=443, protocol=TCP, is_inbound=False, **fields):
        local_port = port if is_inbound else 40000
        remote_port = 40000 if is_inbound else port
        query = FlowQuery(0, process, (protocol, "10.0.0.1", local_port, ip, remote_port), is_inbound, **fields)
        return self.evaluator.evaluate_flow(query)

    def is_allowed(self, process, *arguments, **fields):
        return self.evaluate_flow(process, *arguments, **fields).blocking_rule is None

    def add_dns_answer(self, process, name, ip="45.9.1.1"):
        self.flow_names.add_dns_answer(DnsAnswer(process, [ip], ResolvedName(name, "dns")), 0)

    def look_up_name(self, flow, name):
        if is_answered := self.use_flow(None, flow):
            self.add_dns_answer(build_script_process(*flow.process), name, rule_model.ADDRESSES_BY_NAME[name])
        return is_answered

    def open_flow(self, handle, flow):
        if flow.proto == "tcp":
            opening = self._evaluate_model_flow(flow._replace(host=None), is_name_pending=True)
            if opening.blocking_rule or not opening.depends_on_name:
                return opening.blocking_rule is None
        return self.use_flow(handle, flow)

    def use_flow(self, handle, flow):
        decision = self._evaluate_model_flow(flow)
        return decision.blocking_rule is None and decision.process_mode is not ProcessMode.BLOCKED

    def connect_to_listener(self, endpoint, flow, is_expected):
        return self.use_flow(endpoint, flow)

    def send_and_close(self, flow, is_expected):
        return self.use_flow(None, flow)

    def close_socket(self, handle, process):
        """Only the kernel has state for each socket."""

    bind_listener = close_socket

    def _evaluate_model_flow(self, flow, **fields):
        protocol = TCP if flow.proto == "tcp" else UDP
        process = build_script_process(*flow.process)
        return self.evaluate_flow(process, flow.ip, flow.port, protocol, flow.is_inbound, host=flow.host, **fields)


@pytest.mark.parametrize("seed", range(3))
def test_evaluator_matches_reference_model_in_random_scenario(seed):
    write_user_purposes(rule_model.PURPOSES_BY_DOMAIN)
    scenario = rule_model.Scenario(EvaluatorSystem(), seed)
    scenario.run(4000)
    assert len(scenario.outcome_counts) == 8


@pytest.mark.parametrize(
    ("commands", "is_covered"),
    [
        (["/usr/bin/node /p/install.js", "/bin/sh -c x", "/usr/bin/installer"], True),
        (["/usr/bin/editor", "/usr/bin/installer"], True),
        ([f"{PYTHON} -c x", "/usr/bin/installer"], True),
        (["/tmp/start-browser", "/usr/bin/installer"], True),
        (["/opt/browser/browser", "/bin/sh /usr/bin/xdg-open", "/usr/bin/installer"], False),
        (["/usr/bin/updater", "/opt/browser/browser", "/usr/bin/installer"], False),
        (["/usr/bin/job", "/usr/lib/systemd/systemd", "/usr/bin/installer"], False),
        (["/usr/bin/job", "/bin/bash"], False),
    ],
)
def test_rule_covers_descendants_except_desktop_applications_and_services(commands, is_covered):
    system = EvaluatorSystem(Rule("installer", "/usr/bin/installer"), Rule("bash", "/usr/bin/bash"))
    assert system.is_allowed(build_process(*commands)) != is_covered


def test_resolver_answer_is_shared_only_until_its_requester_is_seen():
    system = EvaluatorSystem(Rule(to="tracker.example"))
    requester = build_script_process("requester.py")
    other_program = build_script_process("other_program.py")
    system.add_dns_answer(RESOLVER, "tracker.example")
    assert not system.is_allowed(other_program)
    system.add_dns_answer(requester, "tracker.example")
    assert (system.is_allowed(requester), system.is_allowed(other_program)) == (False, True)


def test_lookup_by_tool_names_connections_of_its_script_only():
    system = EvaluatorSystem(Rule(to="tracker.example"))
    system.add_dns_answer(build_process("/usr/bin/getent", "/bin/sh /opt/a.sh"), "tracker.example")
    assert not system.is_allowed(build_process("/usr/bin/nc", "/bin/sh /opt/a.sh"))
    assert system.is_allowed(build_process("/usr/bin/nc", "/bin/sh /opt/b.sh"))


@pytest.mark.parametrize(
    ("fields", "is_allowed"),
    [
        ({"host": "www.news.example", "is_proxied": True}, True),
        ({"host": "new.example", "is_proxied": True}, False),
        ({"proxied_ip": "45.9.1.1", "is_proxied": True}, False),
        ({"host": "localhost"}, True),
    ],
)
def test_lock_evaluates_destination_behind_allowed_proxy(fields, is_allowed):
    system = EvaluatorSystem(Rule("client.py", allowed=("news.example", "this computer")))
    client = build_script_process("client.py")
    system.add_dns_answer(client, "new.example")
    assert system.is_allowed(client, "127.0.0.1", 1080, **fields) == is_allowed


def test_address_rule_blocks_address_requested_from_proxy():
    system = EvaluatorSystem(Rule(to="45.9.1.0/24"))
    client = build_script_process("client.py")
    assert not system.is_allowed(client, "127.0.0.1", 1080, is_proxied=True, proxied_ip="45.9.1.1")
    assert system.is_allowed(client, "127.0.0.1", 1080, is_proxied=True, proxied_ip="45.9.2.1")


def test_purpose_rule_waits_for_the_host_name_before_it_uses_the_protocol():
    write_user_purposes({"metrics.example": "telemetry"})
    system = EvaluatorSystem(Rule(purpose="communication"))
    client = build_script_process("client.py")
    assert system.is_allowed(client, port=993, is_name_pending=True)
    assert system.is_allowed(client, port=993, host="metrics.example")
    assert not system.is_allowed(client, port=993, host="imap.example")


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("/bin/tool", "/usr/bin/tool"),
        ("/opt/app-1.2/tool", "/opt/app-1.3/tool"),
        ("/opt/job.sh", "/bin/sh /opt/job.sh"),
        ("/snap/bin/notes.cli", "/snap/notes/12/bin/cli"),
    ],
)
def test_rule_by_path_matches_that_program_only(path, command):
    system = EvaluatorSystem(Rule(path, get_path_key(path)))
    assert not system.is_allowed(build_process(command))
    assert system.is_allowed(build_process(command.replace("/usr/", "/").replace("/", "/other/")))


def test_exception_for_a_proxy_does_not_allow_the_sites_behind_it():
    system = EvaluatorSystem(Rule("client.py"), Rule("client.py", to="this computer", is_exception=True))
    client = build_script_process("client.py")
    assert system.is_allowed(client, "127.0.0.1", 1080)
    assert not system.is_allowed(client, "127.0.0.1", 1080, host="site.example", is_proxied=True)


def test_known_tool_is_new_when_a_new_script_runs_it():
    rules = [Rule(new_programs="deny"), Rule("approved.sh", new_programs="allow")]
    system = EvaluatorSystem()
    system.evaluator = RuleEvaluator(
        RuleSet(rules, known_app_keys={"/usr/bin/curl"}), FlowNameCache(), get_address_zone
    )
    assert system.is_allowed(build_process("/usr/bin/curl"))
    assert not system.is_allowed(build_process("/usr/bin/curl", "/bin/sh /opt/new.sh"))
    assert system.is_allowed(build_process("/usr/bin/wget", "/bin/sh /opt/approved.sh"))


@pytest.mark.parametrize(
    ("action", "expected"), [("ask", [True, True, True, False]), ("deny", [False, False, False, False])]
)
def test_new_program_may_query_only_the_system_resolvers_and_only_under_ask(action, expected):
    system = EvaluatorSystem(Rule(new_programs=action))
    server_ips = rule_model.RESOLVER_ADDRESS, "127.0.0.53", "192.168.1.1", "45.9.1.1"
    assert [system.is_allowed(build_script_process("new.py"), ip, 53) for ip in server_ips] == expected
