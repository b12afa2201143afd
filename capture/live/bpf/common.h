// SPDX-License-Identifier: GPL-2.0-or-later
//
// The code that the probe and the enforcer share: describing processes, parsing packets, and sending events to
// user space. Each program has its own event ring, and defines RING_SIZE before including this file.
// `events.py` mirrors the event structs.
//
// A process is described once, in an event that gives it a 64-bit token. All later events refer to that token.
//
// The verifier checks a global (`__noinline`) function once, however often it is called. Such a function must
// return an integer, test its pointer arguments for null, and take kernel addresses as `unsigned long`.

#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define RELOCATABLE __attribute__((preserve_access_index))
#define MAX_PATH_SIZE 512
#define MAX_COMPONENT_SIZE 256
#define MAX_TEXT_SIZE 4096
#define MAX_PATH_DEPTH 24
#define MAX_STACKED_MOUNTS 8
#define MAX_ANCESTORS 12
#define TASK_COMM_LEN 16
#define FUSE_SUPER_MAGIC 0x65735546

enum { ALLOW = 1 };
enum { ICMP = 1, TCP = 6, UDP = 17, ICMPV6 = 58, MPTCP = 262 };
enum { AF_INET = 2, AF_INET6 = 10, SOCK_RAW = 3, SOCK_BINDPORT_LOCK = 8 };
enum { S_IFMT = 0170000, S_IFREG = 0100000, S_IFSOCK = 0140000, FMODE_WRITE = 2 };
enum { PROCESS_EVENT = 1, SOCKET_EVENT, ANCESTOR_EVENT, HANDOVER_EVENT, LISTEN_EVENT, UNLISTEN_EVENT };

// ---- Kernel types ----

// Only the fields that we read are declared. libbpf relocates each access to the running kernel's layout (CO-RE).
// A `___suffix` declares another layout of the same type.
struct qstr { const char *name; } RELOCATABLE;
struct dentry { struct dentry *d_parent; struct qstr d_name; } RELOCATABLE;
struct super_block { unsigned long s_magic; } RELOCATABLE;
struct vfsmount { struct dentry *mnt_root; struct super_block *mnt_sb; } RELOCATABLE;
struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	const char *mnt_devname;
} RELOCATABLE;
struct kernfs_node { const char *name; } RELOCATABLE;
struct cgroup_subsys_state { struct cgroup *cgroup; struct cgroup_subsys_state *parent; } RELOCATABLE;
struct cgroup { struct cgroup_subsys_state self; struct kernfs_node *kn; } RELOCATABLE;
struct css_set { struct cgroup *dfl_cgrp; } RELOCATABLE;
struct path { struct vfsmount *mnt; struct dentry *dentry; } RELOCATABLE;
struct timespec64 { __s64 tv_sec; } RELOCATABLE;
struct inode { __u16 i_mode; unsigned int i_nlink; unsigned long i_ino; __s64 i_size, i_ctime_sec; } RELOCATABLE;
struct inode___6_6 { struct timespec64 __i_ctime; } RELOCATABLE;
struct inode___5_0 { struct timespec64 i_ctime; } RELOCATABLE;
struct file { struct path f_path; struct inode *f_inode; unsigned int f_mode; void *private_data; } RELOCATABLE;
struct fdtable { unsigned int max_fds; struct file **fd; } RELOCATABLE;
struct files_struct { struct fdtable *fdt; } RELOCATABLE;
struct socket { struct file *file; struct sock *sk; } RELOCATABLE;
typedef struct { int owned; } socket_lock_t;
struct sock { socket_lock_t sk_lock; struct socket *sk_socket; } RELOCATABLE;
struct in6_addr { __u8 bytes[16]; };
struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	__u16 skc_num, skc_family;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
} RELOCATABLE;
struct mm_struct { struct file *exe_file; unsigned long arg_start, arg_end, env_start, env_end; } RELOCATABLE;
struct fs_struct { struct path pwd; } RELOCATABLE;
struct ns_common { unsigned int inum; } RELOCATABLE;
struct net { struct ns_common ns; } RELOCATABLE;
struct nsproxy { struct net *net_ns; } RELOCATABLE;
typedef struct { __u32 val; } kuid_t;
struct cred { kuid_t uid; } RELOCATABLE;
struct task_struct {
	int tgid;
	__u64 start_time, self_exec_id;
	struct task_struct *group_leader, *real_parent;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct nsproxy *nsproxy;
	const struct cred *cred;
	struct css_set *cgroups;
	struct files_struct *files;
	char comm[TASK_COMM_LEN];
} RELOCATABLE;

// ---- Events ----

// Holds a path's NUL-terminated components, last first. The last one appended may extend past MAX_PATH_SIZE.
struct path_buffer { __u32 size; char data[MAX_PATH_SIZE + MAX_COMPONENT_SIZE]; };
struct text_buffer { __u32 size; char data[MAX_TEXT_SIZE]; };

// The attributes that determine which application a process belongs to.
struct program {
	__u32 pid, link_count; // the executable has 0 links once it is deleted
	char name[TASK_COMM_LEN];
	struct path_buffer path, cwd, origin, fuse_source, cgroup;
};

struct process_event {
	__u32 kind, lost_count;
	__u64 token;
	struct program program;
	__u32 uid, network_namespace, is_stdin_socket;
	__u64 inode, file_size, change_time; // of the executable
	__u64 ancestor_tokens[MAX_ANCESTORS];
	struct text_buffer arguments, environment;
};

// A hook can read the arguments of the current process only. An ancestor's open shell script stands in for them.
struct ancestor_event {
	__u32 kind, lost_count;
	__u64 token;
	struct program program;
	struct path_buffer script;
};

// A five-tuple and the process that owns its local socket.
struct flow {
	__u64 token; // 0 for a socket that is older than the probe
	__u8 local_ip[16], remote_ip[16];
	__be16 local_port, remote_port;
	__u8 protocol, ip_version, unused[2];
};

struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, RING_SIZE); } events SEC(".maps");

__u32 lost_event_count;

// Returns null, and counts the event as lost, if the ring is full.
static __always_inline void *reserve_event(__u64 size)
{
	void *event = bpf_ringbuf_reserve(&events, size, 0);
	if (!event)
		__sync_fetch_and_add(&lost_event_count, 1);
	return event;
}

// The reader polls the ring whenever packets arrive, so it is woken only if events accumulate without packets.
static __always_inline void submit_event(void *event)
{
	int has_backlog = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > RING_SIZE / 8;
	bpf_ringbuf_submit(event, has_backlog ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

// ---- Paths ----

struct path_cursor { struct mount *mount; struct dentry *dentry; };

// If `cursor` is at the root of a mount, move it to the mount point. Returns 0 at the root of all mounts.
__noinline int cross_mount_points(struct path_cursor *cursor)
{
	if (!cursor)
		return 0;
	struct mount *mount = cursor->mount;
	struct dentry *dentry = cursor->dentry;
	for (int count = 0; count < MAX_STACKED_MOUNTS && dentry == BPF_CORE_READ(mount, mnt.mnt_root); count++) {
		struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
		if (parent == mount)
			return 0;
		dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		mount = parent;
	}
	cursor->mount = mount;
	cursor->dentry = dentry;
	return dentry != 0;
}

// Append the kernel string at `name_address`. Returns 0 if `buffer` is full or the string is unreadable.
__noinline int append_component(struct path_buffer *buffer, unsigned long name_address)
{
	if (!buffer)
		return 0;
	__u32 used_size = buffer->size;
	if (used_size >= MAX_PATH_SIZE)
		return 0;
	long name_size = bpf_probe_read_kernel_str(buffer->data + used_size, MAX_COMPONENT_SIZE, (void *)name_address);
	if (name_size <= 0)
		return 0;
	buffer->size = used_size + name_size;
	return 1;
}

// Equivalent to the kernel's container_of(mnt, struct mount, mnt).
static __always_inline struct mount *get_containing_mount(struct vfsmount *mnt)
{
	return (void *)mnt - __builtin_preserve_field_info(((struct mount *)0)->mnt, BPF_FIELD_BYTE_OFFSET);
}

__noinline int copy_path(struct path_buffer *buffer, unsigned long vfsmount_address, unsigned long dentry_address)
{
	if (!buffer)
		return 0;
	struct path_cursor cursor = {get_containing_mount((void *)vfsmount_address), (void *)dentry_address};
	buffer->size = 0;
	for (int depth = 0; depth < MAX_PATH_DEPTH && cross_mount_points(&cursor); depth++) {
		struct dentry *dentry = cursor.dentry;
		cursor.dentry = BPF_CORE_READ(dentry, d_parent);
		if (!append_component(buffer, (unsigned long)BPF_CORE_READ(dentry, d_name.name)) ||
		    cursor.dentry == dentry)
			break;
	}
	return 0;
}

static __always_inline void copy_file_path(struct path_buffer *buffer, struct file *file)
{
	copy_path(buffer, (unsigned long)BPF_CORE_READ(file, f_path.mnt),
		  (unsigned long)BPF_CORE_READ(file, f_path.dentry));
}

// Copy the path within the file's own file system, which a sandbox's bind mounts do not change.
static __always_inline void copy_origin_path(struct path_buffer *buffer, struct dentry *dentry)
{
	buffer->size = 0;
	for (int depth = 0; depth < MAX_PATH_DEPTH; depth++) {
		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
		if (parent == dentry || !append_component(buffer, (unsigned long)BPF_CORE_READ(dentry, d_name.name)))
			return;
		dentry = parent;
	}
}

// Copy the source of the mount if it is a FUSE file system, such as an AppImage. Otherwise leave `buffer` empty.
static __always_inline void copy_fuse_source(struct path_buffer *buffer, struct vfsmount *mnt)
{
	struct mount *mount = get_containing_mount(mnt);
	buffer->size = 0;
	if (BPF_CORE_READ(mnt, mnt_sb, s_magic) == FUSE_SUPER_MAGIC)
		append_component(buffer, (unsigned long)BPF_CORE_READ(mount, mnt_devname));
}

static __always_inline void copy_cgroup_path(struct path_buffer *buffer, struct cgroup *cgroup)
{
	buffer->size = 0;
	for (int depth = 0; depth < MAX_PATH_DEPTH; depth++) {
		struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);
		if (!parent || !append_component(buffer, (unsigned long)BPF_CORE_READ(cgroup, kn, name)))
			return;
		cgroup = parent;
	}
}

// ---- Processes ----

// Identifies one program image of one process. A process is described once as an ancestor and once in full.
struct process_key { __u64 pid, start_time, exec_count, is_ancestor; };

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct process_key);
	__type(value, __u64);
} process_tokens SEC(".maps");

// Copy at most MAX_TEXT_SIZE bytes of the current process's memory, from `start` up to `end`.
static __always_inline void copy_user_text(struct text_buffer *buffer, unsigned long start, unsigned long end)
{
	__u64 size = end - start;
	asm volatile("" : "+r"(size)); // otherwise clang clamps a copy of `size`, and the verifier misses the bound
	if (size > MAX_TEXT_SIZE)
		size = MAX_TEXT_SIZE;
	buffer->size = bpf_probe_read_user(buffer->data, size, (void *)start) ? 0 : size;
}

// Returns the inode's ctime in seconds. The field's name depends on the kernel version.
static __always_inline __s64 get_change_time(struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_ctime_sec))
		return BPF_CORE_READ(inode, i_ctime_sec);
	if (bpf_core_field_exists(((struct inode___6_6 *)inode)->__i_ctime))
		return BPF_CORE_READ((struct inode___6_6 *)inode, __i_ctime.tv_sec);
	return BPF_CORE_READ((struct inode___5_0 *)inode, i_ctime.tv_sec);
}

// bash keeps its script open for reading on descriptor 255, dash and ash on 10, and zsh on 11.
static __always_inline void copy_script_path(struct path_buffer *buffer, struct task_struct *task)
{
	struct fdtable *fd_table = BPF_CORE_READ(task, files, fdt);
	const unsigned int script_fds[] = {255, 10, 11};
	buffer->size = 0;
	for (int index = 0; index < 3; index++) {
		struct file *file = 0;
		if (script_fds[index] < BPF_CORE_READ(fd_table, max_fds))
			bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(fd_table, fd) + script_fds[index]);
		int is_regular = (BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFREG;
		if (is_regular && !(BPF_CORE_READ(file, f_mode) & FMODE_WRITE))
			return copy_file_path(buffer, file);
	}
}

static __always_inline int is_stdin_ip_socket(struct task_struct *task)
{
	struct file *file = 0;
	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(task, files, fdt, fd));
	if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) != S_IFSOCK)
		return 0;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock_common *common = (void *)BPF_CORE_READ(socket, sk);
	__u16 family = BPF_CORE_READ(common, skc_family);
	return family == AF_INET || family == AF_INET6;
}

__noinline int copy_program(struct program *program, unsigned long task_address)
{
	if (!program)
		return 0;
	struct task_struct *task = (void *)task_address;
	struct file *executable = BPF_CORE_READ(task, mm, exe_file);
	program->pid = BPF_CORE_READ(task, tgid);
	program->link_count = BPF_CORE_READ(executable, f_inode, i_nlink);
	BPF_CORE_READ_STR_INTO(&program->name, task, group_leader, comm);
	copy_file_path(&program->path, executable);
	copy_path(&program->cwd, (unsigned long)BPF_CORE_READ(task, fs, pwd.mnt),
		  (unsigned long)BPF_CORE_READ(task, fs, pwd.dentry));
	copy_origin_path(&program->origin, BPF_CORE_READ(executable, f_path.dentry));
	copy_fuse_source(&program->fuse_source, BPF_CORE_READ(executable, f_path.mnt));
	copy_cgroup_path(&program->cgroup, BPF_CORE_READ(task, cgroups, dfl_cgrp));
	return 0;
}

static __always_inline struct process_key build_process_key(struct task_struct *task, int is_ancestor)
{
	return (struct process_key){
		.pid = BPF_CORE_READ(task, tgid),
		.start_time = BPF_CORE_READ(task, group_leader, start_time),
		.exec_count = (__u32)BPF_CORE_READ(task, self_exec_id),
		.is_ancestor = is_ancestor,
	};
}

// Returns the low 32 bits of a token, by which a hook can test whether a token is the current process's without a
// map lookup. The high 32 bits are random.
static __always_inline __u32 build_token_tag(__u64 pid, __u64 exec_count)
{
	return exec_count << 24 | pid;
}

// Returns the ancestor's token, after sending its description if it has none yet. Returns 0 if the ring is full.
__noinline long describe_ancestor(unsigned long task_address)
{
	struct task_struct *task = (void *)task_address;
	struct process_key key = build_process_key(task, 1);
	__u64 *existing_token = bpf_map_lookup_elem(&process_tokens, &key);
	if (existing_token)
		return *existing_token;
	struct ancestor_event *event = reserve_event(sizeof(*event));
	if (!event)
		return 0;
	__u64 token = (__u64)bpf_get_prandom_u32() << 32 | build_token_tag(key.pid, key.exec_count);
	event->kind = ANCESTOR_EVENT;
	event->lost_count = lost_event_count;
	event->token = token;
	copy_program(&event->program, task_address);
	copy_script_path(&event->script, task);
	bpf_ringbuf_submit(event, BPF_RB_FORCE_WAKEUP); // the reader must get its arguments from /proc before it exits
	bpf_map_update_elem(&process_tokens, &key, &token, BPF_ANY);
	return token;
}

// Returns the current process's token, after sending its description if it has none yet. Returns 0 if the ring is
// full.
__noinline long describe_current_process(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct process_key key = build_process_key(task, 0);
	__u64 *existing_token = bpf_map_lookup_elem(&process_tokens, &key);
	if (existing_token)
		return *existing_token;

	// The ancestors' events must precede this process's. Their tokens are looked up again below, because on
	// Linux 6.1 the stack has no room to keep them.
	struct task_struct *parent = BPF_CORE_READ(task, real_parent);
	for (int index = 0; index < MAX_ANCESTORS && BPF_CORE_READ(parent, mm); index++) {
		describe_ancestor((unsigned long)parent);
		parent = BPF_CORE_READ(parent, real_parent);
	}

	struct process_event *event = reserve_event(sizeof(*event));
	if (!event)
		return 0;
	__u64 token = (__u64)bpf_get_prandom_u32() << 32 | build_token_tag(key.pid, key.exec_count);
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct inode *inode = BPF_CORE_READ(mm, exe_file, f_inode);
	event->kind = PROCESS_EVENT;
	event->lost_count = lost_event_count;
	event->token = token;
	event->inode = BPF_CORE_READ(inode, i_ino);
	event->file_size = BPF_CORE_READ(inode, i_size);
	event->change_time = get_change_time(inode);
	event->uid = BPF_CORE_READ(task, cred, uid.val);
	event->network_namespace = BPF_CORE_READ(task, nsproxy, net_ns, ns.inum);
	event->is_stdin_socket = is_stdin_ip_socket(task);
	__builtin_memset(event->ancestor_tokens, 0, sizeof(event->ancestor_tokens));
	parent = BPF_CORE_READ(task, real_parent);
	for (int index = 0; index < MAX_ANCESTORS && BPF_CORE_READ(parent, mm); index++) {
		event->ancestor_tokens[index] = describe_ancestor((unsigned long)parent);
		parent = BPF_CORE_READ(parent, real_parent);
	}
	copy_program(&event->program, (unsigned long)task);
	copy_user_text(&event->arguments, BPF_CORE_READ(mm, arg_start), BPF_CORE_READ(mm, arg_end));
	// Of a long environment, keep the end, where launchers add their variables.
	unsigned long start = BPF_CORE_READ(mm, env_start);
	unsigned long end = BPF_CORE_READ(mm, env_end);
	copy_user_text(&event->environment, end - start > MAX_TEXT_SIZE ? end - MAX_TEXT_SIZE : start, end);
	submit_event(event);
	bpf_map_update_elem(&process_tokens, &key, &token, BPF_ANY);
	return token;
}

// ---- Sockets and packets ----

// The verifier lets a socket pointer be read back from memory as a number, but not be cast to one.
static __always_inline struct sock *get_kernel_socket(struct bpf_sock *sk)
{
	void *pointer = sk;
	void *address = 0;
	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

enum { SYN = 0x02, RST = 0x04, ACK = 0x10 };
enum { ICMP_ECHO_REQUEST = 8, ICMPV6_ECHO_REQUEST = 128 };
enum { IPV6_HEADER_SIZE = 40, UDP_HEADER_SIZE = 8 };

// Byte offsets within the headers.
enum { IPV4_PROTOCOL = 9, IPV4_SOURCE = 12, IPV4_DESTINATION = 16 };
enum { IPV6_NEXT_HEADER = 6, IPV6_SOURCE = 8, IPV6_DESTINATION = 24 };
enum { TCP_SEQUENCE = 4, TCP_DATA_OFFSET = 12 };

struct segment { __u32 payload_offset; __u8 tcp_flags, has_payload; };

// Fill in `segment`, and all of `flow` except its token. Returns 0 if `skb` is too short to be an IP packet.
static __always_inline int parse_packet(struct __sk_buff *skb, int is_outbound, struct flow *flow,
					struct segment *segment)
{
	__u8 ip_header[10];
	__u8 tcp_offset_and_flags[2] = {};
	__be16 transport_words[3] = {};
	__u8 *source_ip = is_outbound ? flow->local_ip : flow->remote_ip;
	__u8 *destination_ip = is_outbound ? flow->remote_ip : flow->local_ip;
	if (bpf_skb_load_bytes(skb, 0, ip_header, sizeof(ip_header)))
		return 0;
	flow->ip_version = ip_header[0] >> 4;
	__u32 transport_offset = flow->ip_version == 4 ? (ip_header[0] & 15) * 4 : IPV6_HEADER_SIZE;
	if (flow->ip_version == 4) {
		flow->protocol = ip_header[IPV4_PROTOCOL];
		bpf_skb_load_bytes(skb, IPV4_SOURCE, source_ip, 4);
		bpf_skb_load_bytes(skb, IPV4_DESTINATION, destination_ip, 4);
	} else {
		flow->protocol = ip_header[IPV6_NEXT_HEADER];
		bpf_skb_load_bytes(skb, IPV6_SOURCE, source_ip, 16);
		bpf_skb_load_bytes(skb, IPV6_DESTINATION, destination_ip, 16);
	}
	bpf_skb_load_bytes(skb, transport_offset, transport_words, sizeof(transport_words));
	if (flow->protocol == TCP || flow->protocol == UDP) { // the source port, then the destination port
		flow->local_port = transport_words[!is_outbound];
		flow->remote_port = transport_words[is_outbound];
	} else if (flow->protocol == ICMP || flow->protocol == ICMPV6) {
		__u8 icmp_type = *(__u8 *)transport_words;
		if (icmp_type == (flow->protocol == ICMP ? ICMP_ECHO_REQUEST : ICMPV6_ECHO_REQUEST))
			flow->local_port = transport_words[2]; // the echo identifier
	}
	if (flow->protocol == TCP)
		bpf_skb_load_bytes(skb, transport_offset + TCP_DATA_OFFSET, tcp_offset_and_flags,
				   sizeof(tcp_offset_and_flags));
	segment->tcp_flags = tcp_offset_and_flags[1];
	segment->payload_offset =
		transport_offset + (flow->protocol == TCP ? (tcp_offset_and_flags[0] >> 4) * 4 : UDP_HEADER_SIZE);
	segment->has_payload = flow->protocol != TCP || skb->len > segment->payload_offset;
	return 1;
}

// Returns whether `segment` is the first of a TCP connection.
static __always_inline int is_opening(struct segment *segment)
{
	return (segment->tcp_flags & (SYN | ACK)) == SYN;
}

char LICENSE[] SEC("license") = "GPL";
