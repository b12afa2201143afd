"""The gate's I/O: the monitor on standard input and output, the agent's socket, and the kernel's two queues."""

import os
import select
import time
from contextlib import suppress

from capture.framing import MessageDecoder, encode_message
from capture.live.bpf.libbpf import BpfObject
from capture.live.enforcer.agent import LEASE_SECONDS, Opcode
from capture.live.enforcer.gate import Gate
from capture.live.enforcer.messages import InForce, Lease, LeaseExpired, LeaseRequest, ToEnforcer
from capture.live.enforcer.netfilter import PacketQueue

TICK_SECONDS = 0.4
PACKET_BATCH_SIZE = 64
READ_SIZE = 1 << 16
MAX_MESSAGE_SIZE = 1 << 16
STDIN = 0
STDOUT = 1


class GateLoop:
    """While the monitor stalls, the lease expires and all packets pass. Its next message renews the lease."""

    def __init__(self, gate: Gate, bpf_object: BpfObject, queue: PacketQueue) -> None:
        self._gate = gate
        self._bpf_object = bpf_object
        self._queue = queue
        self._decoder = MessageDecoder[ToEnforcer](ToEnforcer, MAX_MESSAGE_SIZE)
        self._output = bytearray()
        self._generation = 0
        self._leased_generation = 0
        self._lease_deadline = 0.0
        self._next_tick = 0.0
        self._is_lease_requested = False
        self._renewal_requested_at: float | None = None

    def run(self) -> None:
        """Return when the agent stops responding. Raise `EOFError` when the monitor or the agent has exited."""
        os.set_blocking(STDOUT, False)
        agent = self._gate.agent
        while (now := time.monotonic()) < (self._renewal_requested_at or now) + LEASE_SECONDS:
            self._run_timers(now)
            agent.flush()
            self._write_output()
            deadline = min(self._next_tick, self._gate.get_next_deadline())
            sources = [STDIN, agent.fileno(), self._queue.fileno(), self._bpf_object.fileno()]
            readable = select.select(sources, [STDOUT] if self._output else [], [], max(0, deadline - now))[0]
            if STDIN in readable:
                self._read_monitor()
            if agent.fileno() in readable:
                self._read_agent()
            packets = list(self._queue.read_packets(PACKET_BATCH_SIZE)) if self._queue.fileno() in readable else []
            self._bpf_object.consume_events()
            for packet in packets:
                self._gate.on_packet(packet)

    def _run_timers(self, now: float) -> None:
        self._gate.query_overdue_flows(now)
        if now >= self._lease_deadline:
            self._gate.release_all_packets()
        if now >= self._next_tick:
            self._next_tick = now + TICK_SECONDS
            self._gate.delete_stale_state()
            self._gate.agent.add_command(Opcode.KEEP_ALIVE)
            if not self._is_lease_requested:
                self._is_lease_requested = True
                self._gate.outbox.append(LeaseRequest())

    def _write_output(self) -> None:
        self._output += b"".join(map(encode_message, self._gate.outbox))
        self._gate.outbox.clear()
        if self._output:
            with suppress(BlockingIOError):
                del self._output[: os.write(STDOUT, self._output)]

    def _read_monitor(self) -> None:
        if not (data := os.read(STDIN, READ_SIZE)):
            raise EOFError
        for message in self._decoder.feed(data):
            if isinstance(message, Lease):
                self._is_lease_requested = False
                self._renew_lease(message.generation)
            else:
                if message.generation > self._generation:
                    self._renew_lease(message.generation)
                self._gate.on_verdict(message)

    def _renew_lease(self, generation: int) -> None:
        self._generation = max(self._generation, generation)
        self._renewal_requested_at = self._renewal_requested_at or time.monotonic()
        self._gate.agent.add_command(Opcode.RENEW_LEASE, self._generation)

    def _read_agent(self) -> None:
        generation = self._gate.agent.read_leased_generation()
        self._renewal_requested_at = None
        if self._lease_deadline and time.monotonic() > self._lease_deadline:
            self._gate.outbox.append(LeaseExpired(time.monotonic() - self._lease_deadline))
        self._lease_deadline = time.monotonic() + LEASE_SECONDS
        if generation != self._leased_generation:
            self._leased_generation = generation
            self._gate.outbox.append(InForce(generation, self._gate.uid))
