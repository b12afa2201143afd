"""The netfilter queue that holds packets, and the nftables tables that feed it.

The constants are those of linux/netfilter/{nf_tables,nf_tables_compat,nfnetlink_queue,xt_bpf,xt_NFQUEUE}.h. The
tables are built through netlink, since `nft` cannot name a BPF program and iptables writes to shared tables.
"""

import os
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from capture.live.enforcer import netlink
from capture.live.enforcer.netlink import NLA_F_NESTED, encode_attributes, encode_integer, encode_string

SOL_NETLINK = 270
NETLINK_NO_ENOBUFS = 5
SO_RCVBUFFORCE = 33

NF_DROP = 0
NF_ACCEPT = 1
NF_REPEAT = 4
NF_INET_LOCAL_IN = 1
NF_INET_LOCAL_OUT = 3
NFPROTO_IPV4 = 2
NFPROTO_IPV6 = 10

NFNL_MSG_BATCH_BEGIN = 16
NFNL_MSG_BATCH_END = 17
NFNL_SUBSYS_QUEUE = 3
NFNL_SUBSYS_NFTABLES = 10

NFQNL_MSG_PACKET = NFNL_SUBSYS_QUEUE << 8 | 0
NFQNL_MSG_VERDICT = NFNL_SUBSYS_QUEUE << 8 | 1
NFQNL_MSG_CONFIG = NFNL_SUBSYS_QUEUE << 8 | 2
NFQA_PACKET_HDR = 1
NFQA_VERDICT_HDR = 2
NFQA_MARK = 3
NFQA_PAYLOAD = 10
NFQA_CFG_CMD = 1
NFQA_CFG_PARAMS = 2
NFQA_CFG_QUEUE_MAXLEN = 3
NFQA_CFG_MASK = 4
NFQA_CFG_FLAGS = 5
NFQNL_CFG_CMD_BIND = 1
NFQNL_COPY_PACKET = 2
NFQA_CFG_F_GSO = 4
NFQ_FLAG_BYPASS = 1

NFT_MSG_NEWTABLE = NFNL_SUBSYS_NFTABLES << 8 | 0
NFT_MSG_NEWCHAIN = NFNL_SUBSYS_NFTABLES << 8 | 3
NFT_MSG_NEWRULE = NFNL_SUBSYS_NFTABLES << 8 | 6
NFTA_TABLE_NAME = 1
NFTA_TABLE_FLAGS = 2
NFT_TABLE_F_OWNER = 2  # only the creating socket can change the table, which is deleted when that socket closes
NFTA_CHAIN_TABLE = 1
NFTA_CHAIN_NAME = 3
NFTA_CHAIN_HOOK = 4
NFTA_CHAIN_TYPE = 7
NFTA_HOOK_HOOKNUM = 1
NFTA_HOOK_PRIORITY = 2
NFTA_RULE_TABLE = 1
NFTA_RULE_CHAIN = 2
NFTA_RULE_EXPRESSIONS = 4
NFTA_LIST_ELEM = 1
NFTA_EXPR_NAME = 1
NFTA_EXPR_DATA = 2
NFTA_REJECT_TYPE = 1
NFTA_REJECT_ICMP_CODE = 2
NFT_REJECT_ICMP_UNREACH = 0
NFT_REJECT_TCP_RST = 1
NFTA_XT_NAME = 1  # NFTA_MATCH_* and NFTA_TARGET_* have the same values
NFTA_XT_REV = 2
NFTA_XT_INFO = 3
XT_BPF_MODE_FD_ELF = 2
XT_BPF_REVISION = 1
XT_NFQUEUE_REVISION = 3

ICMP_PORT_UNREACH = 3
ICMPV6_PORT_UNREACH = 4
PORT_UNREACHABLE_CODES = {NFPROTO_IPV4: ICMP_PORT_UNREACH, NFPROTO_IPV6: ICMPV6_PORT_UNREACH}

FIRST_PRIORITY = -500
BEFORE_NAT_PRIORITY = -140
RUN_PRIORITY = -130
"""After the enforcer's chain, which may hold a packet too, and before NAT."""
AFTER_NAT_PRIORITY = 140

AGENT_NAME = "netappmine-rule"
TABLE_PREFIX = "netappmine-"
QUEUE_NUMBERS = range(20_033, 20_097)
MAX_COPIED_BYTES = 16_384
MAX_QUEUE_LENGTH = 8192
RECEIVE_BUFFER_BYTES = 32 << 20
QUEUE_COUNT = 1

_PACKET_HEADER = struct.Struct("!IHB")  # struct nfqnl_msg_packet_hdr: packet id, EtherType, hook
_VERDICT_HEADER = struct.Struct("!II")  # struct nfqnl_msg_verdict_hdr: verdict, packet id
_CONFIG_COMMAND = struct.Struct("!BxH")  # struct nfqnl_msg_config_cmd: command, family
_CONFIG_PARAMETERS = struct.Struct("!IB")  # struct nfqnl_msg_config_params: bytes to copy, copy mode
_NFQUEUE_INFO = struct.Struct("=HHH2x")  # struct xt_NFQ_info_v3: first queue number, queue count, flags
_BPF_MATCH_INFO = struct.Struct("=H2xi520x")  # struct xt_bpf_info_v1: mode, program descriptor


class HeldPacket(NamedTuple):
    id: int
    is_outbound: bool
    data: bytes


class Chain(NamedTuple):
    name: str
    hook: int
    priority: int
    actions: dict[str, bytes]
    """The expression to run for a packet, by the name of the BPF program that must match it."""


class PacketQueue:
    """Reading packets needs no privilege. Releasing them needs CAP_NET_ADMIN."""

    def __init__(self) -> None:
        self._socket = netlink.open_socket()
        self._socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, RECEIVE_BUFFER_BYTES)
        self._socket.setsockopt(SOL_NETLINK, NETLINK_NO_ENOBUFS, 1)
        for self.number in QUEUE_NUMBERS:
            with suppress(PermissionError):  # another program has bound this number
                self._bind_queue()
                return
        self._bind_queue()

    def fileno(self) -> int:
        return self._socket.fileno()

    def read_packets(self, max_count: int) -> Iterator[HeldPacket]:
        with suppress(BlockingIOError):
            for _ in range(max_count):
                data = self._socket.recv(2 * MAX_COPIED_BYTES, socket.MSG_DONTWAIT)
                for message_type, body in netlink.iter_messages(data):
                    if message_type == NFQNL_MSG_PACKET:
                        attributes = netlink.decode_attributes(body)
                        packet_id, _, hook = _PACKET_HEADER.unpack_from(attributes[NFQA_PACKET_HDR])
                        yield HeldPacket(packet_id, hook == NF_INET_LOCAL_OUT, attributes[NFQA_PAYLOAD])

    def retry_packet(self, packet_id: int, mark: int | None = None) -> None:
        """Run the packet through its chain again, which applies the verdict that it was waiting for."""
        self._send_verdict(packet_id, NF_REPEAT, mark)

    def accept_packet(self, packet_id: int) -> None:
        """Pass the packet on to the next chain."""
        self._send_verdict(packet_id, NF_ACCEPT)

    def close(self) -> None:
        self._socket.close()

    def drop_packet(self, packet_id: int) -> None:
        self._send_verdict(packet_id, NF_DROP)

    def _send_verdict(self, packet_id: int, verdict: int, mark: int | None = None) -> None:
        attributes = {NFQA_VERDICT_HDR: _VERDICT_HEADER.pack(verdict, packet_id)}
        if mark is not None:
            attributes[NFQA_MARK] = encode_integer(mark)
        self._socket.send(netlink.encode_message(NFQNL_MSG_VERDICT, attributes, resource_id=self.number))

    def _bind_queue(self) -> None:
        attributes = {
            NFQA_CFG_CMD: _CONFIG_COMMAND.pack(NFQNL_CFG_CMD_BIND, socket.AF_UNSPEC),
            NFQA_CFG_PARAMS: _CONFIG_PARAMETERS.pack(MAX_COPIED_BYTES, NFQNL_COPY_PACKET),
            NFQA_CFG_QUEUE_MAXLEN: encode_integer(MAX_QUEUE_LENGTH),
            NFQA_CFG_MASK: encode_integer(NFQA_CFG_F_GSO),
            NFQA_CFG_FLAGS: encode_integer(NFQA_CFG_F_GSO),
        }
        request = netlink.encode_message(NFQNL_MSG_CONFIG, attributes, netlink.NLM_F_ACK, resource_id=self.number)
        netlink.send_request(self._socket, request, ack_count=1)


def set_agent_name() -> None:
    """Name this process `AGENT_NAME`, so that the probe does not credit it with the packets that it releases."""
    Path("/proc/self/comm").write_text(AGENT_NAME)


def create_tables(queue_number: int, get_program_fd: Callable[[str], int]) -> socket.socket:
    """Create the enforcer's IPv4 and IPv6 tables, which exist until the returned socket is closed."""
    return _create_tables(lambda family: _build_chains(family, queue_number), get_program_fd)


def create_run_tables(queue_number: int, get_program_fd: Callable[[str], int], is_confined: bool) -> socket.socket:
    """Create a run's tables, as `create_tables` does. With `is_confined`, a queue without a reader drops packets."""
    enqueue = _encode_enqueue(queue_number, 0 if is_confined else NFQ_FLAG_BYPASS)

    def build_run_chains(family: int) -> list[Chain]:
        return [
            Chain("outbound", NF_INET_LOCAL_OUT, RUN_PRIORITY, _build_outbound_actions(family, enqueue)),
            Chain("ticket", NF_INET_LOCAL_OUT, RUN_PRIORITY + 1, {"issue_ticket": b""}),
        ]

    return _create_tables(build_run_chains, get_program_fd)


def _create_tables(build_chains: Callable[[int], list[Chain]], get_program_fd: Callable[[str], int]) -> socket.socket:
    """`build_chains` takes the address family."""
    table_name = encode_string(f"{TABLE_PREFIX}{os.getpid()}")
    flags = netlink.NLM_F_ACK | netlink.NLM_F_CREATE | netlink.NLM_F_APPEND
    messages = [
        netlink.encode_message(message_type, attributes, flags, family)
        for family in (NFPROTO_IPV4, NFPROTO_IPV6)
        for message_type, attributes in _iter_definitions(table_name, build_chains(family), get_program_fd)
    ]
    begin = netlink.encode_message(NFNL_MSG_BATCH_BEGIN, {}, resource_id=NFNL_SUBSYS_NFTABLES)
    end = netlink.encode_message(NFNL_MSG_BATCH_END, {}, resource_id=NFNL_SUBSYS_NFTABLES)
    owner_socket = netlink.open_socket()
    netlink.send_request(owner_socket, b"".join([begin, *messages, end]), len(messages))
    return owner_socket


def _build_chains(family: int, queue_number: int) -> list[Chain]:
    enqueue = _encode_enqueue(queue_number, NFQ_FLAG_BYPASS)
    return [
        Chain("owner", NF_INET_LOCAL_OUT, FIRST_PRIORITY, {"update_owner": b""}),
        Chain("outbound", NF_INET_LOCAL_OUT, BEFORE_NAT_PRIORITY, _build_outbound_actions(family, enqueue)),
        Chain("inbound", NF_INET_LOCAL_IN, AFTER_NAT_PRIORITY, {"should_hold_inbound": enqueue}),
    ]


def _encode_enqueue(queue_number: int, flags: int) -> bytes:
    queue_info = _NFQUEUE_INFO.pack(queue_number, QUEUE_COUNT, flags)
    return _encode_xtables_expression("target", "NFQUEUE", XT_NFQUEUE_REVISION, queue_info)


def _build_outbound_actions(family: int, enqueue: bytes) -> dict[str, bytes]:
    reset = {NFTA_REJECT_TYPE: encode_integer(NFT_REJECT_TCP_RST)}
    unreachable = {
        NFTA_REJECT_TYPE: encode_integer(NFT_REJECT_ICMP_UNREACH),
        NFTA_REJECT_ICMP_CODE: bytes([PORT_UNREACHABLE_CODES[family]]),
    }
    return {
        "should_reject_tcp": _encode_expression("reject", reset),
        "should_reject_other": _encode_expression("reject", unreachable),
        "should_hold_outbound": enqueue,
    }


def _iter_definitions(
    table_name: bytes, chains: list[Chain], get_program_fd: Callable[[str], int]
) -> Iterator[tuple[int, dict[int, bytes]]]:
    """Yield the message type and the attributes of a table, its chains and their rules."""
    yield NFT_MSG_NEWTABLE, {NFTA_TABLE_NAME: table_name, NFTA_TABLE_FLAGS: encode_integer(NFT_TABLE_F_OWNER)}
    for chain in chains:
        hook = {
            NFTA_HOOK_HOOKNUM: encode_integer(chain.hook),
            NFTA_HOOK_PRIORITY: encode_integer(chain.priority),
        }
        chain_attributes = {
            NFTA_CHAIN_TABLE: table_name,
            NFTA_CHAIN_NAME: encode_string(chain.name),
            NLA_F_NESTED | NFTA_CHAIN_HOOK: encode_attributes(hook),
            NFTA_CHAIN_TYPE: encode_string("filter"),
        }
        yield NFT_MSG_NEWCHAIN, chain_attributes
        for program_name, action in chain.actions.items():
            match_info = _BPF_MATCH_INFO.pack(XT_BPF_MODE_FD_ELF, get_program_fd(program_name))
            match = _encode_xtables_expression("match", "bpf", XT_BPF_REVISION, match_info)
            rule_attributes = {
                NFTA_RULE_TABLE: table_name,
                NFTA_RULE_CHAIN: encode_string(chain.name),
                NLA_F_NESTED | NFTA_RULE_EXPRESSIONS: match + action,
            }
            yield NFT_MSG_NEWRULE, rule_attributes


def _encode_expression(name: str, attributes: dict[int, bytes]) -> bytes:
    expression = {
        NFTA_EXPR_NAME: encode_string(name),
        NLA_F_NESTED | NFTA_EXPR_DATA: encode_attributes(attributes),
    }
    return encode_attributes({NLA_F_NESTED | NFTA_LIST_ELEM: encode_attributes(expression)})


def _encode_xtables_expression(kind: str, name: str, revision: int, info: bytes) -> bytes:
    """`kind` is "match" or "target"."""
    attributes = {
        NFTA_XT_NAME: encode_string(name),
        NFTA_XT_REV: encode_integer(revision),
        NFTA_XT_INFO: info,
    }
    return _encode_expression(kind, attributes)
