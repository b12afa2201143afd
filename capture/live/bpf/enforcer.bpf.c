// SPDX-License-Identifier: GPL-2.0-or-later
//
// Applies the monitor's verdicts to packets, and reports the flows that have no verdict yet. It is loaded only
// while there are rules. `capture/live/enforcer/kernel_abi.py` mirrors the structs and constants below.
//
// Every socket has an owner: the token of the process that created it or last sent on it. A verdict is keyed by
// that token, so it cannot apply to another process that uses the same port or address.
//
//   Outbound: netfilter calls `should_reject_*` and `should_hold_outbound`. A held packet waits in a queue and
//             then passes through the same tests again, so only this file decides whether a packet leaves.
//   Inbound:  netfilter does not know the receiving socket. `should_hold_inbound` holds a packet until every
//             socket on its port has a verdict, and `on_ingress` applies the verdict of the actual receiver.
//
// All packets pass once the lease has expired, so a hung monitor or enforcer blocks nothing.

#define RING_SIZE (8 << 20) // room for a burst of several hundred new processes
#include "common.h"
#include "senders.h"

#define MAX_DNS_SIZE 1500
#define MAX_BINDINGS 16 // per port; a further socket loses the first packet of each inbound flow
#define ANY_UID 0xFFFFFFFF
#define SKB_DST_NOREF 1UL

// Limits on one process's unanswered events, so that its flood does not delay other processes.
#define MAX_PENDING_HOLDS 1024
#define MAX_PENDING_REPORTS 256

enum { DROP = 0, DNS_PORT = 53, MDNS_PORT = 5353 };
enum { DNS_EVENT = 7, FLOW_EVENT };
enum action { UNDECIDED, PASS, INSPECT, DENY };
enum process_mode { UNKNOWN, UNRESTRICTED, FILTERED, BLOCKED };
enum flow_flags { IS_HELD = 1, IS_BLOCKED = 2, IS_INBOUND_FLOW = 4, IS_OPENING = 8 };

struct net_device { int ifindex; } RELOCATABLE;
struct dst_entry { struct net_device *dev; } RELOCATABLE;
struct sk_buff { unsigned long _skb_refdst; } RELOCATABLE;

struct settings { __u64 lease_deadline; __u32 generation, uid, network_namespace, unused; };
struct owner { __u64 token; __u32 uid, has_sent; };
struct process_verdict { __u32 generation, mode, answered_count; };
struct flow_verdict {
	__u64 cookie; // of the socket that opened the flow; 0 for an inbound flow
	__u32 generation;
	__u32 inspected_sequence; // INSPECT passes the TCP payload before this sequence number
	__u8 action, expects_reply, unused[2];
	__u32 interface_index; // the verdict applies only to packets on this interface; 0 means any
};
struct binding { __u64 token; __u32 inode, is_client; };
struct bindings { struct binding slots[MAX_BINDINGS]; };
struct reported_flow { __u64 cookie, generation; };
struct flow_event {
	__u32 kind, lost_count;
	struct flow flow;
	__u64 cookie;
	__u32 event_count, flags, interface_index, unused;
};
struct dns_event { __u32 kind, lost_count; __u64 token; __u32 size, port; __u8 message[MAX_DNS_SIZE]; };

// Written from user space.
MAP(settings, ARRAY, 1, 0, __u32, struct settings);
MAP(process_verdicts, LRU_HASH, 8192, 0, __u64, struct process_verdict);
MAP(flow_verdicts, LRU_HASH, 32768, 0, struct flow, struct flow_verdict);
MAP(inherited_owners, HASH, 262144, BPF_F_NO_PREALLOC, __u32, struct owner); // of pre-existing sockets, by inode
MAP(bindings, HASH, 131072, BPF_F_NO_PREALLOC, __u32, struct bindings);      // by protocol and local port

// Netfilter's programs cannot read socket storage, so they use a cache by cookie, which the storage refills.
MAP(stored_owners, SK_STORAGE, 0, BPF_F_NO_PREALLOC | BPF_F_CLONE, int, struct owner);
MAP(owners, LRU_HASH, 32768, 0, __u64, struct owner);
MAP(inspected_flows, LRU_HASH, 4096, 0, struct flow, __u64); // the token of each TCP flow under INSPECT
MAP(held_udp_flows, LRU_HASH, 16384, 0, struct flow, __u64); // the cookie of each one's socket
MAP(reported_flows, LRU_HASH, 4096, 0, struct flow, struct reported_flow);
MAP(event_counts, LRU_HASH, 8192, 0, __u64, __u32);

const struct bindings NO_BINDINGS = {};

// ---- Settings and verdicts ----

static __always_inline struct settings *get_settings(void)
{
	__u32 index = 0;
	return bpf_map_lookup_elem(&settings, &index);
}

static __always_inline struct settings *get_leased_settings(void)
{
	struct settings *config = get_settings();
	return config && bpf_ktime_get_ns() < config->lease_deadline ? config : 0;
}

static __always_inline int is_enforceable(struct settings *config, struct owner *owner)
{
	return owner && owner->token && (config->uid == ANY_UID || config->uid == owner->uid);
}

static __always_inline enum process_mode get_process_mode(struct settings *config, __u64 token)
{
	struct process_verdict *verdict = bpf_map_lookup_elem(&process_verdicts, &token);
	return verdict && verdict->generation == config->generation ? verdict->mode : UNKNOWN;
}

static __always_inline struct flow_verdict *get_flow_verdict(struct settings *config, struct flow *flow)
{
	struct flow_verdict *verdict = bpf_map_lookup_elem(&flow_verdicts, flow);
	return verdict && verdict->generation == config->generation ? verdict : 0;
}

// ---- Events ----

static __always_inline int get_pending_count(__u64 token)
{
	struct process_verdict *verdict = bpf_map_lookup_elem(&process_verdicts, &token);
	__u32 *event_count = bpf_map_lookup_elem(&event_counts, &token);
	return verdict && event_count ? (int)(*event_count - verdict->answered_count) : 0;
}

__noinline int send_flow_event(struct flow *flow, __u64 cookie, __u32 flags, __u32 interface_index)
{
	if (!flow)
		return 0;
	__u64 token = flow->token;
	__u32 zero = 0;
	bpf_map_update_elem(&event_counts, &token, &zero, BPF_NOEXIST);
	__u32 *event_count = bpf_map_lookup_elem(&event_counts, &token);
	struct flow_event *event = event_count ? reserve_event(sizeof(*event)) : 0;
	if (!event)
		return 0;
	__sync_fetch_and_add(event_count, 1);
	*event = (struct flow_event){FLOW_EVENT, lost_event_count, *flow, cookie, *event_count, flags, interface_index};
	bpf_ringbuf_submit(event, flags & IS_HELD ? BPF_RB_NO_WAKEUP : 0); // a held packet wakes the reader
	return 0;
}

// Send one event for a flow whose packets are not held.
static __always_inline void report_flow(struct settings *config, struct flow *flow, __u64 cookie, __u32 flags,
					__u32 interface_index)
{
	struct reported_flow current = {cookie, (__u64)config->generation << 1 | !!(flags & IS_BLOCKED)};
	struct reported_flow *previous = bpf_map_lookup_elem(&reported_flows, flow);
	if (previous && previous->cookie == current.cookie && previous->generation == current.generation)
		return;
	if (get_pending_count(flow->token) >= MAX_PENDING_REPORTS)
		return;
	bpf_map_update_elem(&reported_flows, flow, &current, BPF_ANY);
	send_flow_event(flow, cookie, flags, interface_index);
}

static __always_inline void send_dns_event(struct __sk_buff *skb, struct flow *flow, struct segment *segment)
{
	__u32 start = segment->payload_offset + (flow->protocol == TCP ? 2 : 0); // TCP prefixes the message's length
	__u64 size = skb->len - start;
	if (skb->len <= start)
		return;
	if (size > MAX_DNS_SIZE)
		size = MAX_DNS_SIZE;
	__u64 last_index = size - 1; // the verifier of Linux 6.1 derives no bound from a comparison with 0
	asm volatile("" : "+r"(last_index));
	if (last_index >= MAX_DNS_SIZE)
		return;
	struct dns_event *event = reserve_event(sizeof(*event));
	if (!event)
		return;
	event->kind = DNS_EVENT;
	event->lost_count = lost_event_count;
	event->token = flow->token;
	event->port = __builtin_bswap16(flow->remote_port);
	event->size = bpf_skb_load_bytes(skb, start, event->message, last_index + 1) ? 0 : last_index + 1;
	submit_event(event);
}

// ---- Sockets and their owners ----

static __always_inline __u32 get_inode(struct sock *socket)
{
	return BPF_CORE_READ(socket, sk_socket, file, f_inode, i_ino);
}

static __always_inline __u32 build_port_key(__u32 protocol, __u16 port)
{
	return protocol << 16 | port;
}

// A UDP socket is a client if it has sent from a port that the kernel chose. What it receives is then a reply.
static __always_inline int is_client_socket(struct sock *socket, struct owner *owner)
{
	__u8 locks = BPF_CORE_READ_BITFIELD_PROBED((struct sock___options *)socket, sk_userlocks);
	return owner->has_sent && !(locks & SOCK_BINDPORT_LOCK);
}

__noinline int add_binding(__u32 port_key, __u64 token, __u32 inode, __u32 is_client)
{
	bpf_map_update_elem(&bindings, &port_key, &NO_BINDINGS, BPF_NOEXIST);
	struct bindings *bound = bpf_map_lookup_elem(&bindings, &port_key);
	if (!bound)
		return 0;
	__u32 chosen_index = bpf_get_prandom_u32();
	for (int index = MAX_BINDINGS - 1; index >= 0; index--) {
		if (!bound->slots[index].token)
			chosen_index = index;
		else if (inode && bound->slots[index].inode == inode) {
			chosen_index = index;
			break;
		}
	}
	asm volatile("" : "+r"(chosen_index)); // keeps the mask below, which the verifier needs
	bound->slots[chosen_index & (MAX_BINDINGS - 1)] = (struct binding){token, inode, is_client};
	return 0;
}

// The listener of an MPTCP socket is a subflow with no inode.
static __always_inline void remove_binding(__u32 port_key, __u32 inode, int is_mptcp)
{
	struct bindings *bound = bpf_map_lookup_elem(&bindings, &port_key);
	__u64 remaining = 0;
	if (!bound)
		return;
	for (int index = 0; index < MAX_BINDINGS; index++) {
		struct binding *binding = &bound->slots[index];
		if (binding->inode == inode || (is_mptcp && !binding->inode))
			binding->token = 0;
		remaining |= binding->token;
	}
	if (!remaining)
		bpf_map_delete_elem(&bindings, &port_key);
}

// Only in process context. Returns whether the owner changed.
static __always_inline int assign_to_current_process(struct owner *owner)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	if (!BPF_CORE_READ(task, mm))
		return 0;
	if ((__u32)owner->token == build_token_tag(BPF_CORE_READ(task, tgid), BPF_CORE_READ(task, self_exec_id)))
		return 0;
	__u64 token = describe_current_process();
	if (!token)
		return 0;
	owner->token = token;
	owner->uid = BPF_CORE_READ(task, cred, uid.val);
	return 1;
}

// Only in process context. Sockets in another network namespace get no owner: our netfilter rules miss them.
static __always_inline struct owner *claim_socket(struct bpf_sock *sk, __u64 cookie)
{
	struct settings *config = get_settings();
	struct task_struct *task = (void *)bpf_get_current_task();
	if (!config || BPF_CORE_READ(task, nsproxy, net_ns, ns.inum) != config->network_namespace)
		return 0;
	struct owner *owner = bpf_sk_storage_get(&stored_owners, sk, 0, BPF_SK_STORAGE_GET_F_CREATE);
	if (!owner)
		return 0;
	assign_to_current_process(owner);
	bpf_map_update_elem(&owners, &cookie, owner, BPF_ANY);
	return is_enforceable(config, owner) ? owner : 0;
}

static __always_inline void claim_bound_socket(struct bpf_sock *sk, __u64 cookie, __u32 protocol)
{
	struct owner *owner = claim_socket(sk, cookie);
	struct sock *socket = get_kernel_socket(sk);
	if (owner)
		add_binding(build_port_key(protocol, get_local_port(socket)), owner->token, get_inode(socket), 0);
}

static __always_inline struct owner *get_cached_owner(struct sock *socket, __u64 cookie)
{
	struct owner *owner = bpf_map_lookup_elem(&owners, &cookie);
	if (owner)
		return owner;
	__u32 inode = get_inode(socket);
	if (!inode || !(owner = bpf_map_lookup_elem(&inherited_owners, &inode)))
		return 0;
	bpf_map_update_elem(&owners, &cookie, owner, BPF_NOEXIST);
	return bpf_map_lookup_elem(&owners, &cookie);
}

// Make the cache and the socket's storage agree. `was_evicted` is set if the cache had lost the owner.
static __always_inline struct owner *synchronize_owner(struct bpf_sock *sk, __u64 cookie, int *was_evicted)
{
	struct owner *cached = get_cached_owner(get_kernel_socket(sk), cookie);
	struct owner *stored = bpf_sk_storage_get(&stored_owners, sk, 0, cached ? BPF_SK_STORAGE_GET_F_CREATE : 0);
	if (cached && stored)
		*stored = *cached;
	else if (stored)
		*was_evicted = !bpf_map_update_elem(&owners, &cookie, stored, BPF_NOEXIST);
	return stored;
}

SEC("cgroup/sock_create") int on_create(struct bpf_sock *sk)
{
	claim_socket(sk, bpf_get_socket_cookie(sk));
	return ALLOW;
}

static __always_inline int on_bind(struct bpf_sock *sk)
{
	if (sk->protocol == UDP)
		claim_bound_socket(sk, bpf_get_socket_cookie(sk), UDP);
	return ALLOW;
}

SEC("cgroup/post_bind4") int on_post_bind4(struct bpf_sock *sk) { return on_bind(sk); }
SEC("cgroup/post_bind6") int on_post_bind6(struct bpf_sock *sk) { return on_bind(sk); }

SEC("sockops") int on_tcp_operation(struct bpf_sock_ops *context)
{
	struct bpf_sock *sk = context->sk;
	int was_evicted = 0;
	if (!sk)
		return ALLOW;
	if (context->op == BPF_SOCK_OPS_TCP_LISTEN_CB)
		claim_bound_socket(sk, bpf_get_socket_cookie(context), TCP);
	else if (context->op == BPF_SOCK_OPS_TCP_CONNECT_CB) // the kernel itself creates an MPTCP subflow
		claim_socket(sk, bpf_get_socket_cookie(context));
	else if (context->op == BPF_SOCK_OPS_PASSIVE_ESTABLISHED_CB) // its storage is a clone of the listener's
		synchronize_owner(sk, bpf_get_socket_cookie(context), &was_evicted);
	return ALLOW;
}

// The cached owner stays, since packets of a closed socket may still be held or retransmitted.
SEC("cgroup/sock_release") int on_release(struct bpf_sock *sk)
{
	struct sock *socket = get_kernel_socket(sk);
	__u32 inode = get_inode(socket);
	__u32 protocol = sk->protocol;
	bpf_map_delete_elem(&inherited_owners, &inode);
	remove_binding(build_port_key(protocol == MPTCP ? TCP : protocol, get_local_port(socket)), inode,
		       protocol == MPTCP && sk->state == BPF_TCP_LISTEN);
	return ALLOW;
}

// ---- Outbound packets ----

// `skb->ifindex` is not set until a packet has passed netfilter's output hook, so read the device of its route.
static __always_inline __u32 get_outbound_interface(struct __sk_buff *skb)
{
	struct sk_buff *packet = get_kernel_address(skb);
	struct dst_entry *route = (void *)(BPF_CORE_READ(packet, _skb_refdst) & ~SKB_DST_NOREF);
	return BPF_CORE_READ(route, dev, ifindex);
}

// The agent sends a reset when it aborts a socket, and must not become the owner by that.
__noinline int is_reset_or_carrier(struct __sk_buff *skb, unsigned long socket)
{
	struct flow flow = {};
	struct segment segment = {};
	return parse_packet(skb, 1, &flow, &segment) &&
	       (segment.tcp_flags & RST || is_tunnel_carrier((void *)socket, &flow));
}

// Give the socket to the process that sends on it. Matches no packet. It runs before any netfilter rule that
// could queue the packet, after which the current process would be the queue's reader.
SEC("socket") int update_owner(struct __sk_buff *skb)
{
	struct settings *config = get_settings();
	struct sock *socket = get_sender(skb);
	struct owner *owner = socket ? get_cached_owner(socket, bpf_get_socket_cookie(skb)) : 0;
	if (!config || !owner)
		return 0;
	__u16 protocol = BPF_CORE_READ((struct sock___options *)socket, sk_protocol);
	// TCP also sends from timers and interrupts, but never while a process holds the socket's lock.
	if (protocol == TCP && !BPF_CORE_READ(socket, sk_lock.owned))
		return 0;
	if (is_reset_or_carrier(skb, (unsigned long)socket))
		return 0;
	if (!assign_to_current_process(owner) && owner->has_sent)
		return 0;
	owner->has_sent = 1;
	if (protocol == UDP && is_enforceable(config, owner))
		add_binding(build_port_key(UDP, get_local_port(socket)), owner->token, get_inode(socket),
			    is_client_socket(socket, owner));
	return 0;
}

static __always_inline int is_inspected(struct __sk_buff *skb, struct segment *segment, struct flow_verdict *verdict)
{
	__u8 version_and_length = 0;
	__be32 sequence = 0;
	bpf_skb_load_bytes(skb, 0, &version_and_length, 1);
	__u32 header_size = version_and_length >> 4 == 4 ? (version_and_length & 15) * 4 : IPV6_HEADER_SIZE;
	bpf_skb_load_bytes(skb, header_size + TCP_SEQUENCE, &sequence, sizeof(sequence));
	__u32 end = __builtin_bswap32(sequence) + skb->len - segment->payload_offset;
	return (int)(end - verdict->inspected_sequence) <= 0;
}

// A socket can be closed or rebound while its datagram is held, which then resembles a tunnel's outer packet.
static __always_inline int was_held(struct flow *flow, __u64 cookie)
{
	__u64 *held_cookie = bpf_map_lookup_elem(&held_udp_flows, flow);
	return held_cookie && *held_cookie == cookie;
}

// Fills in `flow` and `segment` unless it returns PASS. Never returns INSPECT.
static __always_inline enum action get_outbound_action(struct __sk_buff *skb, struct settings *config,
						       struct flow *flow, struct segment *segment)
{
	__u64 cookie = bpf_get_socket_cookie(skb);
	struct owner *owner = bpf_map_lookup_elem(&owners, &cookie);
	if (!is_enforceable(config, owner))
		return PASS;
	__u64 token = owner->token;
	enum process_mode mode = get_process_mode(config, token);
	struct sock *socket = mode == UNRESTRICTED ? 0 : get_sender(skb);
	// A reset always passes, so that the peer learns that the connection has ended.
	if (!socket || !parse_packet(skb, 1, flow, segment) || segment->tcp_flags & RST)
		return PASS;
	if (is_tunnel_carrier(socket, flow) && !was_held(flow, cookie))
		return PASS;
	flow->token = token;
	if (mode == BLOCKED)
		return DENY;
	struct flow_verdict *verdict = get_flow_verdict(config, flow);
	if (!verdict)
		return UNDECIDED;
	if (verdict->cookie ? verdict->cookie != cookie
			    : is_opening(segment) || (flow->protocol != TCP && verdict->action == DENY))
		return UNDECIDED; // the verdict is about an earlier flow with the same addresses and ports
	if (verdict->interface_index && verdict->interface_index != get_outbound_interface(skb))
		return UNDECIDED; // the route has changed, as when a VPN goes down
	if (verdict->action != INSPECT)
		return verdict->action;
	return !segment->has_payload || is_inspected(skb, segment, verdict) ? PASS : UNDECIDED;
}

static __always_inline __u32 get_outbound_flags(struct flow *flow, struct segment *segment)
{
	if (is_opening(segment))
		return IS_OPENING;
	__u32 port_key = build_port_key(TCP, __builtin_bswap16(flow->local_port));
	return flow->protocol == TCP && bpf_map_lookup_elem(&bindings, &port_key) ? IS_INBOUND_FLOW : 0;
}

static __always_inline int should_reject(struct __sk_buff *skb, int is_tcp)
{
	struct settings *config = get_leased_settings();
	struct flow flow = {};
	struct segment segment = {};
	enum action action = config ? get_outbound_action(skb, config, &flow, &segment) : PASS;
	if (action == PASS || (flow.protocol == TCP) != is_tcp)
		return 0;
	if (action == UNDECIDED)
		return get_pending_count(flow.token) >= MAX_PENDING_HOLDS;
	report_flow(config, &flow, bpf_get_socket_cookie(skb), get_outbound_flags(&flow, &segment) | IS_BLOCKED,
		    get_outbound_interface(skb));
	return 1;
}

SEC("socket") int should_reject_tcp(struct __sk_buff *skb) { return should_reject(skb, 1); }
SEC("socket") int should_reject_other(struct __sk_buff *skb) { return should_reject(skb, 0); }

// Also holds a packet that was denied since `should_reject` ran.
SEC("socket") int should_hold_outbound(struct __sk_buff *skb)
{
	struct settings *config = get_leased_settings();
	struct flow flow = {};
	struct segment segment = {};
	if (!config || get_outbound_action(skb, config, &flow, &segment) == PASS)
		return 0;
	__u64 token = flow.token;
	__u64 cookie = bpf_get_socket_cookie(skb);
	send_flow_event(&flow, cookie, get_outbound_flags(&flow, &segment) | IS_HELD, get_outbound_interface(skb));
	flow.token = 0;
	if (flow.protocol == UDP)
		bpf_map_update_elem(&held_udp_flows, &flow, &cookie, BPF_ANY);
	if (is_opening(&segment))
		bpf_map_update_elem(&inspected_flows, &flow, &token, BPF_ANY);
	return 1;
}

// Netfilter has passed the packet unevaluated if the cache had lost its owner.
SEC("cgroup_skb/egress") int on_egress(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;
	int was_evicted = 0;
	if (!sk || !(sk = bpf_sk_fullsock(sk)))
		return ALLOW;
	struct owner *owner = synchronize_owner(sk, bpf_get_socket_cookie(skb), &was_evicted);
	struct settings *config = was_evicted ? get_leased_settings() : 0;
	if (!config || !is_enforceable(config, owner))
		return ALLOW;
	return get_process_mode(config, owner->token) == UNRESTRICTED ? ALLOW : DROP;
}

// ---- Inbound packets ----

// A caller's flow does not use the verdict of an outbound flow that had the same addresses and ports, unless that
// flow is an allowed UDP exchange.
static __always_inline enum action get_inbound_action(struct settings *config, struct flow *flow, int is_caller,
						      __u32 interface_index)
{
	struct flow_verdict *verdict = get_flow_verdict(config, flow);
	if (!verdict || (is_caller && verdict->cookie && (flow->protocol == TCP || verdict->action == DENY)))
		return UNDECIDED;
	return verdict->interface_index && verdict->interface_index != interface_index ? UNDECIDED : verdict->action;
}

// Returns whether the socket in `binding` lacks a verdict for the inbound `flow`, and sends an event if so.
__noinline int request_inbound_verdict(struct flow *packet_flow, struct binding *binding, __u32 interface_index)
{
	struct settings *config = get_leased_settings();
	if (!config || !packet_flow || !binding || !binding->token)
		return 0;
	struct flow flow = *packet_flow; // Linux 6.1 rejects a global function's pointer argument as a map key
	flow.token = binding->token;
	enum process_mode mode = get_process_mode(config, flow.token);
	if (mode == UNRESTRICTED || mode == BLOCKED)
		return 0;
	if (get_inbound_action(config, &flow, !binding->is_client, interface_index))
		return 0;
	if (get_pending_count(flow.token) >= MAX_PENDING_HOLDS)
		return 0;
	__u32 flags = IS_HELD | (binding->is_client ? 0 : IS_INBOUND_FLOW) | (flow.protocol == TCP ? IS_OPENING : 0);
	send_flow_event(&flow, 0, flags, interface_index);
	return 1;
}

// If the server sends first, the client's handshake will not name the flow, so its verdict is due now.
static __always_inline int should_hold_server_payload(struct settings *config, struct flow *flow)
{
	__u64 *token = bpf_map_lookup_elem(&inspected_flows, flow);
	if (!token)
		return 0;
	flow->token = *token;
	struct flow_verdict *verdict = get_flow_verdict(config, flow);
	if (!verdict || verdict->action != INSPECT || verdict->expects_reply)
		return 0;
	send_flow_event(flow, verdict->cookie, IS_HELD, verdict->interface_index);
	return 1;
}

SEC("socket") int should_hold_inbound(struct __sk_buff *skb)
{
	struct settings *config = get_leased_settings();
	struct flow flow = {};
	struct segment segment = {};
	if (!config || !parse_packet(skb, 0, &flow, &segment))
		return 0;
	if (flow.protocol == TCP && !is_opening(&segment))
		return segment.has_payload && should_hold_server_payload(config, &flow);
	__u32 port_key = build_port_key(flow.protocol, __builtin_bswap16(flow.local_port));
	struct bindings *bound = bpf_map_lookup_elem(&bindings, &port_key);
	__u32 interface_index = skb->ingress_ifindex;
	int is_held = 0;
	for (int index = 0; bound && index < MAX_BINDINGS; index++) {
		struct binding binding = bound->slots[index];
		if (binding.token)
			is_held |= request_inbound_verdict(&flow, &binding, interface_index);
	}
	return is_held;
}

static __always_inline int should_drop_inbound(struct settings *config, struct bpf_sock *sk, struct owner *owner,
					       struct flow *flow, struct segment *segment, __u32 interface_index)
{
	enum process_mode mode = get_process_mode(config, flow->token);
	if (mode == UNRESTRICTED)
		return 0;
	if (flow->protocol != TCP && flow->protocol != UDP) // a raw socket receives copies of others' packets
		return mode == BLOCKED;
	if (flow->protocol == TCP && !is_opening(segment)) // rejecting its acknowledgement resets the connection
		return 0;
	if (sk->type == SOCK_RAW)
		return mode == BLOCKED;
	int is_caller = flow->protocol == TCP || !is_client_socket(get_kernel_socket(sk), owner);
	__u32 flags = (is_caller ? IS_INBOUND_FLOW : 0) | (flow->protocol == TCP ? IS_OPENING : 0);
	enum action action = mode == BLOCKED ? DENY : get_inbound_action(config, flow, is_caller, interface_index);
	if (action == DENY || action == UNDECIDED)
		report_flow(config, flow, 0, flags | (action == DENY ? IS_BLOCKED : 0), interface_index);
	return action == DENY || (action == UNDECIDED && mode == FILTERED);
}

SEC("cgroup_skb/ingress") int on_ingress(struct __sk_buff *skb)
{
	struct settings *config = get_leased_settings();
	struct bpf_sock *sk = skb->sk;
	struct flow flow = {};
	struct segment segment = {};
	int was_evicted = 0;
	if (!config || !sk || !(sk = bpf_sk_fullsock(sk)))
		return ALLOW;
	struct owner *owner = synchronize_owner(sk, bpf_get_socket_cookie(skb), &was_evicted);
	if (!owner || !parse_packet(skb, 0, &flow, &segment))
		return ALLOW;
	flow.token = owner->token;
	if (is_enforceable(config, owner) && should_drop_inbound(config, sk, owner, &flow, &segment, skb->ingress_ifindex))
		return DROP;
	__u16 remote_port = __builtin_bswap16(flow.remote_port);
	if (remote_port == DNS_PORT || (remote_port == MDNS_PORT && flow.protocol == UDP))
		send_dns_event(skb, &flow, &segment);
	return ALLOW;
}
