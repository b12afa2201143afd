import socket
import struct

import pytest

from capture.constants import UDP
from capture.live.bpf.events import EVENT_HEADER
from capture.live.enforcer import kernel_abi
from capture.live.enforcer.agent import AgentClient
from capture.live.enforcer.gate import MAX_QUERIES_IN_FLIGHT, Gate
from capture.live.enforcer.kernel_abi import FlowFlags, ProcessMode
from capture.live.enforcer.messages import FlowVerdict
from capture.live.enforcer.netfilter import HeldPacket

pytestmark = pytest.mark.linux

FLOODING_PROCESS_TOKEN = 1
OTHER_PROCESS_TOKEN = 2
OTHER_PROCESS_PORT = 7000


def send_datagram(gate, token, port, flags):
    """Deliver the kernel's event for a new UDP flow to `port`, and its packet if that is held."""
    addresses = socket.inet_aton("10.0.0.1") + socket.inet_aton("10.0.0.2")
    packet = struct.pack("!BxH5xB2x8sHHH2x", 0x45, 28, UDP, addresses, 40_000, port, 8)
    event = struct.pack("=40sQIII", kernel_abi.pack_flow_key(packet, True), port, port, flags, 0)
    gate.on_kernel_event(EVENT_HEADER.pack(kernel_abi.FLOW_EVENT, 0, token) + event)
    if FlowFlags.IS_HELD in flags:
        gate.on_packet(HeldPacket(port, True, packet))


@pytest.mark.parametrize("flags", [FlowFlags.IS_HELD, FlowFlags.IS_BLOCKED])
def test_query_of_another_process_precedes_backlog_of_flood(flags):
    flood_ports = list(range(10_000, 10_200))
    with socket.socket(socket.AF_UNIX) as agent_socket:
        gate = Gate(AgentClient(agent_socket), uid=None)
        for port in flood_ports:
            send_datagram(gate, FLOODING_PROCESS_TOKEN, port, flags)
        send_datagram(gate, OTHER_PROCESS_TOKEN, OTHER_PROCESS_PORT, FlowFlags.IS_HELD)
        queried_ports = []
        while gate.outbox:
            query = gate.outbox.pop(0)
            queried_ports.append(query.flow_key[4])
            gate.on_verdict(FlowVerdict(query.id, 1, ProcessMode.FILTERED, is_allowed=False))
    assert queried_ports.pop(MAX_QUERIES_IN_FLIGHT) == OTHER_PROCESS_PORT
    assert queried_ports == flood_ports
