/* /proc/net/tcp has the same list, but reading it walks the table of all connections. */
#include "proxy/host_ports.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <string.h>

#include "base/cleanup.h"
#include "proxy/address.h"

static int add_listener(struct nl_msg *message, void *found)
{
	const struct inet_diag_msg *socket = nlmsg_data(nlmsg_hdr(message));
	struct address address = address_from_ipv4(ntohl(socket->id.idiag_src[0]));
	if (socket->idiag_family == AF_INET6)
		memcpy(address.bytes, socket->id.idiag_src, sizeof(address.bytes));
	const struct host host = host_of_address(&address, 0);
	const struct tcp_listener listener = {
		.port = ntohs(socket->id.idiag_sport),
		.is_ipv6_only = strcmp(host.name, "::1") == 0,
		.inode = socket->idiag_inode,
	};
	if (host_is_loopback(&host) || strcmp(host.name, "0.0.0.0") == 0 ||
	    strcmp(host.name, "::") == 0)
		vec_push((struct tcp_listeners *)found, listener);
	return NL_OK;
}

static int list_family(struct nl_sock *netlink, uint8_t family)
{
	struct inet_diag_req_v2 request = {
		.sdiag_family = family,
		.sdiag_protocol = IPPROTO_TCP,
		.idiag_states = 1U << TCP_LISTEN,
	};
	const int r =
		nl_send_simple(netlink, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request, sizeof(request));
	return r < 0 ? r : nl_recvmsgs_default(netlink);
}

void host_tcp_listeners(struct tcp_listeners *found)
{
	struct nl_sock *netlink = nl_socket_alloc();
	if (netlink && nl_connect(netlink, NETLINK_SOCK_DIAG) == 0 &&
	    nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, add_listener, found) == 0 &&
	    list_family(netlink, AF_INET) >= 0)
		(void)list_family(netlink, AF_INET6);
	nl_socket_free(netlink);
}

bool tcp_listeners_have(const struct tcp_listeners *listeners, uint16_t port)
{
	vec_foreach(listener, listeners)
		if (listener->port == port)
			return true;
	return false;
}
