"""Set up a run in the kernel, fork into its agent and its gate, and tear it down."""

import os
import select
import signal
import socket
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from capture.errors import CaptureError
from capture.live import privileges, procfs
from capture.live.bpf.libbpf import BpfError, BpfObject
from capture.live.enforcer import kernel_modules, netfilter
from capture.live.enforcer.kernel_abi import SETTINGS_KEY
from capture.live.messages import RunRequest
from capture.live.run import kernel_abi
from capture.live.run.agent import FINISH_MESSAGE, RunAgent
from capture.live.run.cgroup import RunCgroup

MIN_KERNEL_VERSION = (5, 15)
GATE_EXIT_TIMEOUT_SECONDS = 10
"""How long the agent waits for the next command of a gate that is finishing."""
AGENT_CAPABILITIES = (privileges.CAP_NET_ADMIN, privileges.CAP_BPF, privileges.CAP_DAC_OVERRIDE)
"""The last one is for `cgroup.kill`, and for removing the cgroup from a parent that the user may own."""


def supervise_run(request: RunRequest) -> NoReturn:
    """Supervise the process in `request` until the client closes its end. Raise `CaptureError` if that cannot begin."""
    if kernel_abi.get_kernel_version() < MIN_KERNEL_VERSION:
        raise CaptureError(f"a run needs Linux {'.'.join(map(str, MIN_KERNEL_VERSION))}, not {os.uname().release}")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the command decides whether it outlives its terminal
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTERM])  # delivered once the agent can tear down
    supervisor = _RunSupervisor(request)
    try:
        # The gate's modules take as long to import as the kernel takes to verify the programs. They must be loaded
        # before the gate becomes `nobody`, who may be unable to read them.
        importer = threading.Thread(target=import_module, args=("capture.live.run.gate_loop",))
        importer.start()
        supervisor.set_up_kernel()
        importer.join()
        supervisor.fork_and_serve()
    except BaseException:
        supervisor.cgroup.remove()
        raise


class _RunSupervisor:
    def __init__(self, request: RunRequest) -> None:
        client = privileges.get_client_credentials()
        self.cgroup = RunCgroup(request.pid, client)
        self._uid = (client.uid or None) if client else None
        self._is_confined = request.is_confined
        self._kernel_events: list[bytes] = []

    def set_up_kernel(self) -> None:
        """Move the process into the cgroup as the last step, so that it is never there unsupervised."""
        has_unix_hook = kernel_abi.get_kernel_version() >= kernel_abi.UNIX_CONNECT_KERNEL_VERSION
        attach_types = {"on_connect_unix": kernel_abi.BPF_CGROUP_UNIX_CONNECT if has_unix_hook else None}
        settings = kernel_abi.SETTINGS.pack(self.cgroup.id, procfs.read_network_namespace(), self._is_confined)
        try:
            self._bpf_object = BpfObject("run", self._kernel_events.append, attach_types)
            self._bpf_object.update_map(self._bpf_object.get_map_fd("settings"), SETTINGS_KEY, settings)
            self._bpf_object.attach_for_cgroup_lifetime(self.cgroup.fd)
        except BpfError as error:
            raise CaptureError(str(error)) from error
        try:
            self._queue = netfilter.PacketQueue()
            get_program_fd = self._bpf_object.get_program_fd
            self._tables = netfilter.create_run_tables(self._queue.number, get_program_fd, self._is_confined)
        except OSError as error:
            raise CaptureError(kernel_modules.format_netfilter_error(error)) from error
        self.cgroup.move_process()

    def fork_and_serve(self) -> NoReturn:
        privileges.raise_priority()  # the command's packets wait for verdicts
        agent_socket, gate_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        gate_pid = os.fork()
        try:
            if gate_pid:
                gate_socket.close()
                self._run_agent(agent_socket, gate_pid)
            else:
                self._run_gate(gate_socket)
        except ConnectionError, EOFError:
            pass
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)

    def _run_agent(self, gate_socket: socket.socket, gate_pid: int) -> None:
        """Standard output stays open until this process exits, so its end tells the client that nothing is left."""
        netfilter.set_agent_name()
        privileges.drop_privileges(kept_capabilities=AGENT_CAPABILITIES)
        agent = RunAgent(self._bpf_object, self._queue, gate_socket, self._uid)
        stop_fd = os.eventfd(0)
        signal.signal(signal.SIGTERM, lambda *_: os.eventfd_write(stop_fd, 1))
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        poller = select.poll()
        poller.register(privileges.STDIN, select.POLLRDHUP)  # a closed pipe gives POLLHUP; no data is read here
        poller.register(stop_fd, select.POLLIN)
        poller.register(gate_socket, select.POLLIN)
        try:
            with self._tables, suppress(ConnectionError, EOFError):
                while poller.poll() == [(gate_socket.fileno(), select.POLLIN)]:
                    agent.execute_command()
                if _is_peer_open(gate_socket):
                    self.cgroup.kill_processes()
                    gate_socket.send(FINISH_MESSAGE)
                    while select.select([gate_socket], [], [], GATE_EXIT_TIMEOUT_SECONDS)[0]:
                        agent.execute_command()
            # If the gate has failed, the command goes on until the client closes its end: with no network if confined.
            self._queue.close()
            poller.unregister(gate_socket)
            poller.poll()
        finally:
            os.kill(gate_pid, signal.SIGKILL)
            os.waitpid(gate_pid, 0)
            self.cgroup.kill_processes()
            self.cgroup.remove()

    def _run_gate(self, agent_socket: socket.socket) -> None:
        from capture.live.run.gate_loop import run_gate_loop  # see `supervise_run`

        privileges.close_descriptors_except(self._queue.fileno(), self._bpf_object.fileno(), agent_socket.fileno())
        privileges.drop_privileges()
        run_gate_loop(agent_socket, self._queue, self._bpf_object, self._kernel_events, self.cgroup, self._is_confined)


def _is_peer_open(peer: socket.socket) -> bool:
    poller = select.poll()
    poller.register(peer, select.POLLRDHUP)
    return not poller.poll(0)
