// SPDX-License-Identifier: GPL-2.0-or-later
//
// The code that the enforcer and a run share: finding the socket of an outbound packet in a netfilter hook.
// Include it after `common.h`.

enum { IPIP = 4, IPV6_IN_IP = 41, GRE = 47, ESP = 50, AH = 51, IPCOMP = 108, RAW = 255 };

struct sock_common___state { unsigned char skc_state; } RELOCATABLE;
struct sock___options { __u16 sk_protocol; __u8 sk_userlocks : 4; } RELOCATABLE;

#define MAP(name, kind, entries, flags, key_type, value_type) \
	struct { \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, entries); \
		__uint(map_flags, flags); \
		__type(key, key_type); \
		__type(value, value_type); \
	} name SEC(".maps")

// Returns the kernel's own struct behind a program's `context`. See `get_kernel_socket`.
static __always_inline void *get_kernel_address(void *context)
{
	return get_kernel_socket(context);
}

static __always_inline __u16 get_local_port(struct sock *socket)
{
	return BPF_CORE_READ((struct sock_common *)socket, skc_num);
}

// Returns the socket of an outbound packet, unless it is a request or TIME_WAIT socket, which has no owner.
static __always_inline struct sock *get_sender(struct __sk_buff *skb)
{
	struct bpf_sock *sk = skb->sk;
	if (!sk)
		return 0;
	struct sock *socket = get_kernel_socket(sk);
	__u8 state = BPF_CORE_READ((struct sock_common___state *)socket, skc_state);
	return state == BPF_TCP_TIME_WAIT || state == BPF_TCP_NEW_SYN_RECV ? 0 : socket;
}

// A kernel tunnel's outer packet keeps the socket of the inner packet, which has already been evaluated.
static __always_inline int is_tunnel_carrier(struct sock *socket, struct flow *flow)
{
	__u16 socket_protocol = BPF_CORE_READ((struct sock___options *)socket, sk_protocol);
	__u8 protocol = flow->protocol;
	if (socket_protocol == RAW)
		return 0;
	if (protocol == UDP)
		return socket_protocol != UDP || __builtin_bswap16(flow->local_port) != get_local_port(socket);
	return protocol != socket_protocol && (protocol == IPIP || protocol == IPV6_IN_IP || protocol == GRE ||
					       protocol == ESP || protocol == AH || protocol == IPCOMP);
}
