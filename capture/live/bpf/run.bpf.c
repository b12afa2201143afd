// SPDX-License-Identifier: GPL-2.0-or-later
//
// Reports, counts and confines the traffic of one run's cgroup. `capture/live/run/kernel_abi.py` mirrors the
// structs and constants below.
//
// An outbound packet passes three steps:
//
//   1. Netfilter calls `should_reject_*` and `should_hold`. A packet whose flow has no final verdict waits in a
//      queue for the gate.
//   2. Netfilter calls `issue_ticket` for a packet that has passed step 1.
//   3. `on_egress` drops each packet of a confined run that has no ticket.
//
// The netfilter tables are deleted when the helper exits, but `on_egress` stays attached for as long as the cgroup
// or one of its sockets exists. A confined run therefore fails closed.

#define RING_SIZE (4 << 20)
#include "common.h"
#include "senders.h"

#define MAX_DNS_SIZE 4096
#define MAX_CGROUP_DEPTH 16 // below the run's cgroup
#define MAX_SOCKET_PATH_SIZE 48
#define REJECT_MARK 0x6e616d72 // the gate rejects one datagram by retrying it with this mark

enum { DROP = 0, FIN = 0x01, DNS_PORT = 53, IPSEC_NAT_PORT = 4500, LOOPBACK_INDEX = 1 };
enum { DNS_EVENT = 7, HOLD_EVENT };
enum action { UNDECIDED, PASS, INSPECT, DENY };
enum traffic_flags { IS_INBOUND = 1, WAS_ACCEPTED = 2, HAS_SENT_FIN = 4, HAS_RECEIVED_FIN = 8, WAS_RESET = 16 };

struct sock_cgroup_data { struct cgroup *cgroup; } RELOCATABLE;
struct sock___cgroup { struct sock_cgroup_data sk_cgrp_data; } RELOCATABLE;
struct kernfs_node___id { __u64 id; } RELOCATABLE;
typedef struct { struct net *net; } possible_net_t;
struct sock_common___net { possible_net_t skc_net; } RELOCATABLE;
struct bpf_sock_addr_kern { void *uaddr; } RELOCATABLE;

struct settings { __u64 cgroup_id; __u32 network_namespace, is_confined; };
struct owner { __u64 token, is_accepted; };
struct traffic { __u64 last_packet_ns, packet_count, bytes_out, bytes_in, flags; };
struct hold_event { __u32 kind, lost_count; struct flow flow; __u64 token, is_inbound; };
struct dns_event { __u32 kind, lost_count; struct flow flow; __u32 size; __u8 message[MAX_DNS_SIZE]; };

// In this file, the `token` of a `struct flow` holds the socket's cookie.
MAP(settings, ARRAY, 1, 0, __u32, struct settings);
MAP(verdicts, LRU_HASH, 32768, 0, struct flow, __u32);
MAP(traffic, LRU_HASH, 32768, 0, struct flow, struct traffic);
MAP(tickets, LRU_HASH, 4096, 0, __u64, __u64); // the socket's cookie, by the packet's kernel address

// Netfilter's programs cannot read socket storage, so they use a copy by cookie.
MAP(stored_owners, SK_STORAGE, 0, BPF_F_NO_PREALLOC | BPF_F_CLONE, int, struct owner);
MAP(owners, LRU_HASH, 16384, 0, __u64, struct owner);

static __always_inline struct settings *get_settings(void)
{
	__u32 index = 0;
	return bpf_map_lookup_elem(&settings, &index);
}

// ---- Socket owners ----

// Only in process context.
static __always_inline void set_owner(struct bpf_sock *sk, __u64 cookie)
{
	struct owner *owner = bpf_sk_storage_get(&stored_owners, sk, 0, BPF_SK_STORAGE_GET_F_CREATE);
	if (!owner)
		return;
	owner->token = describe_current_process();
	bpf_map_update_elem(&owners, &cookie, owner, BPF_ANY);
}

SEC("cgroup/sock_create") int on_create(struct bpf_sock *sk)
{
	set_owner(sk, bpf_get_socket_cookie(sk));
	return ALLOW;
}

SEC("sockops") int on_tcp_operation(struct bpf_sock_ops *context)
{
	struct bpf_sock *sk = context->sk;
	if (!sk)
		return ALLOW;
	__u64 cookie = bpf_get_socket_cookie(context);
	if (context->op == BPF_SOCK_OPS_TCP_CONNECT_CB || context->op == BPF_SOCK_OPS_TCP_LISTEN_CB) {
		set_owner(sk, cookie); // an MPTCP subflow has none yet, because the kernel created it
	} else if (context->op == BPF_SOCK_OPS_PASSIVE_ESTABLISHED_CB) {
		struct owner *listener = bpf_sk_storage_get(&stored_owners, sk, 0, 0);
		struct owner owner = {listener ? listener->token : 0, 1};
		bpf_map_update_elem(&owners, &cookie, &owner, BPF_ANY);
	}
	return ALLOW;
}

// ---- Name service daemons ----

static __always_inline int starts_with(const char *text, const char *prefix, int size)
{
	int difference = 0;
#pragma unroll
	for (int index = 0; index < size; index++)
		difference |= text[index] ^ prefix[index];
	return !difference;
}

#define IS_PATH(path, literal) starts_with(path, literal, sizeof(literal) - 1)

// Refuse the sockets of systemd-resolved and nscd, so that the C library sends its own DNS queries, which the gate
// can read. The loader changes the attach type to `cgroup/connect_unix`, which older libbpf versions cannot name.
SEC("cgroup/connect4") int on_connect_unix(struct bpf_sock_addr *context)
{
	char path[MAX_SOCKET_PATH_SIZE] = {};
	struct bpf_sock_addr_kern *kernel_context = get_kernel_address(context);
	bpf_probe_read_kernel(path, sizeof(path), BPF_CORE_READ(kernel_context, uaddr) + sizeof(__u16));
	return !IS_PATH(path, "/run/systemd/resolve/io.systemd.Resolve") && !IS_PATH(path, "/var/run/nscd/socket");
}

// ---- Flows ----

// Returns 0 if `skb` is too short to be an IP packet.
static __always_inline int parse_flow(struct __sk_buff *skb, int is_outbound, struct flow *flow,
				      struct segment *segment)
{
	if (!parse_packet(skb, is_outbound, flow, segment))
		return 0;
	flow->token = bpf_get_socket_cookie(skb);
	if (flow->protocol != TCP && flow->protocol != UDP)
		flow->local_port = 0; // an echo reply must have the key of its request
	return 1;
}

static __always_inline enum action get_verdict(struct flow *flow)
{
	__u32 *action = bpf_map_lookup_elem(&verdicts, flow);
	return action ? *action : UNDECIDED;
}

static __always_inline void count_packet(struct __sk_buff *skb, int is_outbound, struct flow *flow,
					 struct segment *segment)
{
	struct traffic *counts = bpf_map_lookup_elem(&traffic, flow);
	if (!counts) {
		struct traffic initial = {.flags = is_outbound ? 0 : IS_INBOUND};
		bpf_map_update_elem(&traffic, flow, &initial, BPF_NOEXIST);
		if (!(counts = bpf_map_lookup_elem(&traffic, flow)))
			return;
	}
	counts->last_packet_ns = bpf_ktime_get_ns();
	__sync_fetch_and_add(&counts->packet_count, 1);
	__sync_fetch_and_add(is_outbound ? &counts->bytes_out : &counts->bytes_in, skb->len);
	if (segment->tcp_flags & FIN)
		counts->flags |= is_outbound ? HAS_SENT_FIN : HAS_RECEIVED_FIN;
	if (segment->tcp_flags & RST)
		counts->flags |= WAS_RESET;
	else if (segment->tcp_flags & SYN && !is_outbound)
		counts->flags |= WAS_ACCEPTED;
}

// ---- Outbound packets ----

// Returns the socket of `skb` if it was created in the run's cgroup, or in one below that.
static __always_inline struct sock *get_run_sender(struct __sk_buff *skb)
{
	struct settings *config = get_settings();
	struct sock *socket = get_sender(skb);
	if (!config || !socket)
		return 0;
	struct cgroup *cgroup = BPF_CORE_READ((struct sock___cgroup *)socket, sk_cgrp_data.cgroup);
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		struct kernfs_node___id *node = (void *)BPF_CORE_READ(cgroup, kn);
		if (BPF_CORE_READ(node, id) == config->cgroup_id)
			return socket;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return 0;
}

// A socket can be closed while its datagram is held, which then resembles a tunnel's outer packet.
static __always_inline int is_outer_packet(struct sock *socket, struct flow *flow)
{
	return is_tunnel_carrier(socket, flow) && get_verdict(flow) == UNDECIDED;
}

// Fills in `flow` unless it returns PASS. Never returns INSPECT.
static __always_inline enum action get_action(struct __sk_buff *skb, struct flow *flow)
{
	struct sock *socket = get_run_sender(skb);
	struct segment segment = {};
	// A reset always passes, so that the peer learns that the connection has ended.
	if (!socket || !parse_flow(skb, 1, flow, &segment) || segment.tcp_flags & RST || is_outer_packet(socket, flow))
		return PASS;
	enum action action = skb->mark == REJECT_MARK ? DENY : get_verdict(flow);
	if (action == INSPECT)
		return segment.has_payload ? UNDECIDED : PASS;
	return action;
}

static __always_inline int should_reject(struct __sk_buff *skb, int is_tcp)
{
	struct flow flow = {};
	return get_action(skb, &flow) == DENY && (flow.protocol == TCP) == is_tcp;
}

SEC("socket") int should_reject_tcp(struct __sk_buff *skb) { return should_reject(skb, 1); }
SEC("socket") int should_reject_other(struct __sk_buff *skb) { return should_reject(skb, 0); }

// Also holds a packet that was denied since `should_reject` ran.
SEC("socket") int should_hold_outbound(struct __sk_buff *skb)
{
	struct flow flow = {};
	if (get_action(skb, &flow) == PASS)
		return 0;
	struct owner *owner = bpf_map_lookup_elem(&owners, &flow.token);
	struct traffic *counts = bpf_map_lookup_elem(&traffic, &flow);
	__u64 token = owner ? owner->token : 0;
	__u64 is_inbound = owner ? owner->is_accepted : 0;
	if (counts && flow.protocol != TCP)
		is_inbound = counts->flags & IS_INBOUND;
	struct hold_event *event = reserve_event(sizeof(*event));
	if (event) {
		*event = (struct hold_event){HOLD_EVENT, lost_event_count, flow, token, is_inbound};
		submit_event(event);
	}
	return 1;
}

// Matches no packet.
SEC("socket") int issue_ticket(struct __sk_buff *skb)
{
	struct sock *socket = get_run_sender(skb);
	struct flow flow = {};
	struct segment segment = {};
	if (!socket || !parse_flow(skb, 1, &flow, &segment))
		return 0;
	if (!is_outer_packet(socket, &flow)) {
		count_packet(skb, 1, &flow, &segment);
	} else if (flow.protocol == UDP && __builtin_bswap16(flow.local_port) != IPSEC_NAT_PORT &&
		   BPF_CORE_READ((struct sock___options *)socket, sk_protocol) == UDP) {
		// A UDP tunnel sends from its own socket, so its packets do not reach `on_egress`. A datagram that
		// only resembles one, because another thread has disconnected its socket, must be dropped there.
		return 0;
	}
	__u64 address = (__u64)get_kernel_address(skb);
	bpf_map_update_elem(&tickets, &address, &flow.token, BPF_ANY);
	return 0;
}

static __always_inline int consume_ticket(struct __sk_buff *skb, __u64 cookie)
{
	__u64 address = (__u64)get_kernel_address(skb);
	__u64 *ticket = bpf_map_lookup_elem(&tickets, &address);
	if (!ticket || *ticket != cookie)
		return 0;
	*ticket = 0;
	return 1;
}

// Returns whether `sk` is only sending what was written to it before it was closed.
static __always_inline int is_closing(struct bpf_sock *sk)
{
	__u32 state = sk->state;
	return state == BPF_TCP_FIN_WAIT1 || state == BPF_TCP_FIN_WAIT2 || state == BPF_TCP_CLOSING ||
	       state == BPF_TCP_LAST_ACK;
}

SEC("cgroup_skb/egress") int on_egress(struct __sk_buff *skb)
{
	struct settings *config = get_settings();
	struct bpf_sock *sk = skb->sk;
	struct flow flow = {};
	struct segment segment = {};
	if (config && !config->is_confined)
		return ALLOW;
	if (!config || !sk || !parse_flow(skb, 1, &flow, &segment))
		return DROP;
	// Segmentation offload would split what the gate has read as one DNS query into several.
	if (flow.protocol == UDP && __builtin_bswap16(flow.remote_port) == DNS_PORT && skb->gso_size)
		return DROP;
	if (consume_ticket(skb, flow.token))
		return ALLOW;
	struct sock_common___net *common = (void *)get_kernel_socket(sk);
	if (BPF_CORE_READ(common, skc_net.net, ns.inum) != config->network_namespace)
		return skb->ifindex == LOOPBACK_INDEX; // in a namespace that the command has created
	if (flow.protocol != TCP)
		return DROP;
	// An inbound connection gets its verdict at its first packet after the handshake.
	if (sk->state == BPF_TCP_LISTEN || sk->state == BPF_TCP_NEW_SYN_RECV)
		return !segment.has_payload;
	enum action action = is_closing(sk) ? get_verdict(&flow) : DENY;
	return action == PASS || (action == INSPECT && !segment.has_payload);
}

// ---- Inbound packets ----

static __always_inline void send_dns_event(struct __sk_buff *skb, struct flow *flow, struct segment *segment)
{
	__u32 start = segment->payload_offset;
	__u64 last_index = skb->len - start - 1; // the verifier of Linux 6.1 derives no bound from a comparison with 0
	if (skb->len <= start)
		return;
	if (last_index >= MAX_DNS_SIZE)
		last_index = MAX_DNS_SIZE - 1;
	asm volatile("" : "+r"(last_index));
	struct dns_event *event = last_index < MAX_DNS_SIZE ? reserve_event(sizeof(*event)) : 0;
	if (!event)
		return;
	event->kind = DNS_EVENT;
	event->lost_count = lost_event_count;
	event->flow = *flow;
	last_index &= MAX_DNS_SIZE - 1;
	event->size = bpf_skb_load_bytes(skb, start, event->message, last_index + 1) ? 0 : last_index + 1;
	submit_event(event);
}

SEC("cgroup_skb/ingress") int on_ingress(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;
	struct flow flow = {};
	struct segment segment = {};
	if (!sk || !(sk = bpf_sk_fullsock(sk)) || sk->state == BPF_TCP_LISTEN || !parse_flow(skb, 0, &flow, &segment))
		return ALLOW;
	enum action action = get_verdict(&flow);
	if (sk->type == SOCK_RAW && action == UNDECIDED) // a raw socket receives copies of others' packets
		return ALLOW;
	count_packet(skb, 0, &flow, &segment);
	if (action != UNDECIDED && __builtin_bswap16(flow.remote_port) == DNS_PORT)
		send_dns_event(skb, &flow, &segment);
	return ALLOW;
}
