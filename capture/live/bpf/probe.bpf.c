// SPDX-License-Identifier: GPL-2.0-or-later
//
// Reports which process owns each flow. It never blocks or modifies a packet.
//
// Hooks that run in process context (socket, bind, connect, sendmsg) describe the process and its ancestors while
// they are certain to exist, and store the process's token on the socket. Packet hooks, which may run without a
// process, report each flow with its socket's token. A process that accepts a socket or sends on it becomes its
// owner. Server sockets are reported by inode as they open and close.
//
// `events.py` parses the events. Build with `make` in this directory.

#define RING_SIZE (1 << 20)
#define REPORT_INTERVAL_NS 30000000000ULL // for an active flow: half of the tracker's shortest idle timeout for UDP

#include "common.h"

struct socket_alloc { struct inode vfs_inode; } RELOCATABLE;
struct sock___locks { __u8 sk_userlocks; } RELOCATABLE;

struct socket_event { __u32 kind, lost_count; struct flow flow; };
struct listener_event { __u32 kind, lost_count; __u64 token, inode, protocol; };

// The token of each socket's owner.
struct {
	__uint(type, BPF_MAP_TYPE_SK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE); // an accepted socket inherits its listener's token
	__type(key, int);
	__type(value, __u64);
} owners SEC(".maps");

// When each flow was last reported, in nanoseconds since boot.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct flow);
	__type(value, __u64);
} report_times SEC(".maps");

// `kind` is SOCKET_EVENT or HANDOVER_EVENT.
static __always_inline void send_socket_event(__u32 kind, struct flow *flow)
{
	struct socket_event *event = reserve_event(sizeof(*event));
	if (!event)
		return;
	*event = (struct socket_event){kind, lost_event_count, *flow};
	submit_event(event);
}

// ---- Socket owners ----

// Make the current process the owner of `sk`. Only in process context.
static __always_inline int set_owner(struct bpf_sock *sk)
{
	__u64 *owner_token = bpf_sk_storage_get(&owners, sk, 0, BPF_SK_STORAGE_GET_F_CREATE);
	if (owner_token)
		*owner_token = describe_current_process();
	return ALLOW;
}

// Make the current process the owner of `sk`, unless it is a kernel thread. Only in process context.
// Returns its token if the owner changed, and otherwise 0.
static __always_inline __u64 transfer_ownership(struct bpf_sock *sk)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u64 *owner_token = bpf_sk_storage_get(&owners, sk, 0, BPF_SK_STORAGE_GET_F_CREATE);
	if (!owner_token ||
	    (__u32)*owner_token == build_token_tag(BPF_CORE_READ(task, tgid), BPF_CORE_READ(task, self_exec_id)))
		return 0;
	__u64 token = BPF_CORE_READ(task, mm) ? describe_current_process() : 0;
	if (token)
		*owner_token = token;
	return token;
}

static __always_inline void report_tcp_handover(struct sock *socket, __u64 token)
{
	struct sock_common *common = (void *)socket;
	struct flow flow = {.token = token, .protocol = TCP};
	flow.local_port = __builtin_bswap16(BPF_CORE_READ(common, skc_num));
	flow.remote_port = BPF_CORE_READ(common, skc_dport);
	flow.ip_version = BPF_CORE_READ(common, skc_family) == AF_INET ? 4 : 6;
	if (flow.ip_version == 4) {
		bpf_core_read(flow.local_ip, 4, &common->skc_rcv_saddr);
		bpf_core_read(flow.remote_ip, 4, &common->skc_daddr);
	} else {
		bpf_core_read(flow.local_ip, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(flow.remote_ip, 16, &common->skc_v6_daddr);
	}
	send_socket_event(HANDOVER_EVENT, &flow);
}

// There is no hook for accept(), but it triggers the getpeername hook when it reads the peer's address.
static __always_inline int handle_accept(struct bpf_sock *sk)
{
	__u64 token = sk->protocol == TCP ? transfer_ownership(sk) : 0;
	if (token)
		report_tcp_handover(get_kernel_socket(sk), token);
	return ALLOW;
}

SEC("cgroup/getpeername4") int on_getpeername4(struct bpf_sock_addr *context) { return handle_accept(context->sk); }
SEC("cgroup/getpeername6") int on_getpeername6(struct bpf_sock_addr *context) { return handle_accept(context->sk); }
SEC("cgroup/sock_create") int on_sock_create(struct bpf_sock *sk) { return set_owner(sk); }
SEC("cgroup/sendmsg4") int on_sendmsg4(struct bpf_sock_addr *context) { return set_owner(context->sk); }
SEC("cgroup/sendmsg6") int on_sendmsg6(struct bpf_sock_addr *context) { return set_owner(context->sk); }

// ---- Server sockets ----

// `kind` is LISTEN_EVENT or UNLISTEN_EVENT. The inode is not read through the socket's file, because an MPTCP
// subflow has none. Its inode has the number of the application's socket.
static __always_inline void send_listener_event(__u32 kind, struct bpf_sock *sk, __u64 token, int is_urgent)
{
	struct sock *socket = get_kernel_socket(sk);
	struct socket_alloc *allocation = (void *)BPF_CORE_READ(socket, sk_socket);
	__u64 inode = BPF_CORE_READ(allocation, vfs_inode.i_ino);
	__u64 protocol = sk->protocol;
	struct listener_event *event = reserve_event(sizeof(*event));
	if (!event)
		return;
	*event = (struct listener_event){kind, lost_event_count, token, inode, protocol};
	if (is_urgent)
		bpf_ringbuf_submit(event, BPF_RB_FORCE_WAKEUP);
	else
		submit_event(event);
}

// Returns whether bind() was given a port other than 0.
static __always_inline int has_chosen_port(struct bpf_sock *sk)
{
	struct sock___locks *socket = (void *)get_kernel_socket(sk);
	return BPF_CORE_READ_BITFIELD_PROBED(socket, sk_userlocks) & SOCK_BINDPORT_LOCK;
}

SEC("sockops") int on_listen(struct bpf_sock_ops *context)
{
	struct bpf_sock *sk = context->sk;
	if (context->op == BPF_SOCK_OPS_TCP_LISTEN_CB && sk)
		send_listener_event(LISTEN_EVENT, sk, describe_current_process(), 1);
	return ALLOW;
}

// Every socket without a peer is reported. Its state does not show whether it listened, since shutdown() resets that.
SEC("cgroup/sock_release") int on_release(struct bpf_sock *sk)
{
	struct sock_common *common = (void *)get_kernel_socket(sk);
	__u32 protocol = sk->protocol;
	if ((protocol == TCP || protocol == MPTCP || protocol == UDP) && !BPF_CORE_READ(common, skc_dport))
		send_listener_event(UNLISTEN_EVENT, sk, 0, sk->state == BPF_TCP_LISTEN || has_chosen_port(sk));
	return ALLOW;
}

// This runs before the bind, which may fail, so the reader takes the address from the kernel's list of sockets.
static __always_inline int handle_bind(struct bpf_sock_addr *context)
{
	if (context->protocol == UDP && context->user_port)
		send_listener_event(LISTEN_EVENT, context->sk, describe_current_process(), 1);
	return set_owner(context->sk);
}

// A connected UDP socket receives only from its peer, so it is no longer a server.
static __always_inline int handle_connect(struct bpf_sock_addr *context)
{
	if (context->protocol == UDP && has_chosen_port(context->sk))
		send_listener_event(UNLISTEN_EVENT, context->sk, 0, 1);
	return set_owner(context->sk);
}

SEC("cgroup/bind4") int on_bind4(struct bpf_sock_addr *context) { return handle_bind(context); }
SEC("cgroup/bind6") int on_bind6(struct bpf_sock_addr *context) { return handle_bind(context); }
SEC("cgroup/connect4") int on_connect4(struct bpf_sock_addr *context) { return handle_connect(context); }
SEC("cgroup/connect6") int on_connect6(struct bpf_sock_addr *context) { return handle_connect(context); }

// ---- Packets ----

// Other processes' packets are sent in the context of the enforcer's agent when it releases them.
// The name is AGENT_NAME in `enforcer/netfilter.py`.
static __always_inline int is_enforcer_agent(void)
{
	const char agent_name[TASK_COMM_LEN] __attribute__((aligned(8))) = "netappmine-rule";
	char name[TASK_COMM_LEN] __attribute__((aligned(8))) = {};
	struct task_struct *task = (void *)bpf_get_current_task();
	BPF_CORE_READ_STR_INTO(&name, task, comm);
	return *(__u64 *)name == *(__u64 *)agent_name && *(__u64 *)(name + 8) == *(__u64 *)(agent_name + 8);
}

// TCP also sends from timers and interrupts, but never while a process holds the socket's lock.
static __always_inline int is_sent_in_process_context(struct segment *segment, struct bpf_sock *sk)
{
	struct sock *socket = get_kernel_socket(sk);
	if (!BPF_CORE_READ(socket, sk_socket, file)) // a kernel socket, as of NFS or a tunnel
		return 0;
	if (sk->protocol != TCP)
		return sk->protocol == UDP;
	return segment->has_payload && BPF_CORE_READ(socket, sk_lock.owned);
}

// Report the packet's flow and owner if it opens a TCP connection, or has not been reported for REPORT_INTERVAL_NS.
static __always_inline int handle_packet(struct __sk_buff *skb, int is_outbound)
{
	struct bpf_sock *sk = skb->sk;
	if (!sk || !(sk = bpf_sk_fullsock(sk)))
		return ALLOW;
	struct flow flow = {};
	struct segment segment = {};
	if (!parse_packet(skb, is_outbound, &flow, &segment))
		return ALLOW;
	__u64 new_owner_token = 0;
	if (is_outbound && is_sent_in_process_context(&segment, sk) && !is_enforcer_agent())
		new_owner_token = transfer_ownership(sk);
	__u64 *owner_token = bpf_sk_storage_get(&owners, sk, 0, 0);
	flow.token = owner_token ? *owner_token : 0;
	// The kernel replies from sockets of its own, and a raw socket receives copies of other sockets' packets.
	if (is_outbound ? !flow.token : sk->type == SOCK_RAW)
		return ALLOW;

	__u64 now = bpf_ktime_get_boot_ns();
	__u64 *reported_at = bpf_map_lookup_elem(&report_times, &flow);
	int is_new_connection = is_opening(&segment);
	if (reported_at && now - *reported_at < REPORT_INTERVAL_NS && !is_new_connection)
		return ALLOW;
	send_socket_event(new_owner_token ? HANDOVER_EVENT : SOCKET_EVENT, &flow);
	bpf_map_update_elem(&report_times, &flow, &now, BPF_ANY);
	return ALLOW;
}

SEC("cgroup_skb/egress") int on_egress(struct __sk_buff *skb) { return handle_packet(skb, 1); }
SEC("cgroup_skb/ingress") int on_ingress(struct __sk_buff *skb) { return handle_packet(skb, 0); }
