/* The TCP ports on which a connection to the host's localhost would find a server. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

/* A socket that listens on localhost or on every address. */
struct tcp_listener {
	uint16_t port;
	bool is_ipv6_only; /* it is bound to ::1 */
	uint64_t inode;
};

struct tcp_listeners VEC(struct tcp_listener);

/* These ask the kernel, and dial nothing. The first appends; free the items. */
void host_tcp_listeners(struct tcp_listeners *found);
bool tcp_listeners_have(const struct tcp_listeners *listeners, uint16_t port);
