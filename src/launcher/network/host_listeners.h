/* Whether a server listens on the host. These read the kernel's tables, and dial nothing. */
#pragma once

#include "proxy/host_ports.h"

/* Each table is read when it is first needed. Start with a zeroed one. */
struct host_listeners {
	struct tcp_listeners ports;
	struct strv sockets; /* as they were bound: a path, perhaps a relative one, or "@name" */
	bool has_ports;
	bool has_sockets;
};

/* Whether a TCP connection to this port of the host's localhost would find a server. */
bool host_listens_on_port(struct host_listeners *listeners, uint16_t port);
/* name is a socket's real path, or "@name". */
bool host_listens_on_socket(struct host_listeners *listeners, const char *name);
/* Appends the name of each bound Unix socket of the host, once. Returns 0 or -errno. */
int host_socket_names(struct strv *names);
void host_listeners_free(struct host_listeners *listeners);
