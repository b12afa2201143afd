"""Set up the kernel, and fork into the agent and the gate."""

import os
import signal
import socket
import traceback
from contextlib import suppress
from typing import NoReturn

from capture.errors import CaptureError
from capture.live import privileges, procfs
from capture.live.bpf.libbpf import BpfError, BpfObject
from capture.live.cgroups import validate_cgroup
from capture.live.enforcer import kernel_modules, netfilter
from capture.live.enforcer.agent import Agent, AgentClient
from capture.live.enforcer.gate import Gate
from capture.live.enforcer.gate_loop import STDIN, STDOUT, GateLoop
from capture.live.enforcer.inherited_sockets import register_inherited_sockets


def run_enforcer(cgroup: str | None) -> NoReturn:
    """Enforce rules within `cgroup`, or on the whole computer. Raise `CaptureError` if that cannot begin."""
    uid = privileges.get_client_uid() or None
    cgroup = cgroup and validate_cgroup(cgroup)
    agent_socket, gate_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
    gate = Gate(AgentClient(gate_socket), uid)
    try:
        bpf_object = BpfObject("enforcer", gate.on_kernel_event)
        agent = Agent(bpf_object, uid, procfs.read_network_namespace())
        bpf_object.attach_programs(cgroup)
        gate.add_processes(register_inherited_sockets(bpf_object, cgroup, uid))
    except BpfError as error:
        raise CaptureError(str(error)) from error
    try:
        queue = netfilter.PacketQueue()
        tables = netfilter.create_tables(queue.number, bpf_object.get_program_fd)
    except OSError as error:
        raise CaptureError(kernel_modules.format_netfilter_error(error)) from error
    privileges.raise_priority()  # other programs' packets wait for verdicts
    peer_pid = os.getpid()
    try:
        if child_pid := os.fork():
            peer_pid = child_pid
            for descriptor in (STDIN, STDOUT, gate_socket.detach()):
                os.close(descriptor)
            netfilter.set_agent_name()
            privileges.drop_privileges(kept_capabilities=(privileges.CAP_NET_ADMIN, privileges.CAP_BPF))
            with tables:
                agent.serve_gate(agent_socket, queue)
        else:
            privileges.close_descriptors_except(queue.fileno(), bpf_object.fileno(), gate_socket.fileno())
            privileges.drop_privileges()
            GateLoop(gate, bpf_object, queue).run()
    except ConnectionError, EOFError:
        pass
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            os.kill(peer_pid, signal.SIGKILL)  # a hung peer would keep the queue open
        os._exit(0)
