"""The I/O of a run's gate: the client on standard input and output, the agent's socket, and the kernel's queues."""

import select
import socket
import time

from capture.live.bpf.libbpf import BpfObject
from capture.live.enforcer.netfilter import PacketQueue
from capture.live.helper.stdio import receive_message, send_message
from capture.live.run.agent import RunAgentClient
from capture.live.run.cgroup import RunCgroup
from capture.live.run.gate import RunGate
from capture.live.run.messages import RunEnded, RunPolicy, RunStarted
from capture.live.run.policy import DestinationPolicy
from capture.live.run.system_resolver import SystemResolver

MAX_POLICY_SIZE = 1 << 24
PACKET_BATCH_SIZE = 64


def run_gate_loop(
    agent_socket: socket.socket,
    queue: PacketQueue,
    bpf_object: BpfObject,
    kernel_events: list[bytes],
    cgroup: RunCgroup,
    is_confined: bool,
) -> None:
    """Return when the cgroup is empty and its traffic is reported. `bpf_object` appends to `kernel_events`."""
    if (policy := receive_message(RunPolicy, MAX_POLICY_SIZE)) is None:
        return
    agent = RunAgentClient(agent_socket)
    resolver = SystemResolver()
    gate = RunGate(agent, DestinationPolicy(policy, is_confined), resolver, cgroup, send_message)
    send_message(RunStarted(str(cgroup.path)))
    sources = [agent.fileno(), resolver.fileno(), queue.fileno(), bpf_object.fileno()]
    while True:
        is_finishing = agent.is_finishing and not gate.has_waiting_flows
        timeout = 0 if is_finishing else max(0, gate.get_next_deadline() - time.monotonic())
        readable = select.select(sources, [], [], timeout)[0]
        if agent.fileno() in readable:
            agent.receive_message()
        packets = list(queue.read_packets(PACKET_BATCH_SIZE))
        bpf_object.consume_events()
        for event in kernel_events:
            gate.on_kernel_event(event)
        kernel_events.clear()
        if resolver.fileno() in readable:
            gate.on_lookups_finished()
        for packet in packets:
            gate.on_packet(packet)
        gate.run_timers()
        if is_finishing and not packets:
            break
    gate.report_all_flows()
    send_message(RunEnded(gate.lost_event_count))
