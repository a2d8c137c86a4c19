/*
 * The launcher's handle on the proxy. It holds the initial listeners, starts the proxy when one of
 * them is first used, and notices if the proxy dies. It runs in the supervisor or in a session's
 * keeper, and never reads a byte from the sandbox. Errors are -errno.
 */
#pragma once

#include "base/message.h"
#include "launcher/network/port_set.h"
#include "spec/failure.h"
#include "spec/policy.h"

struct proxy_handle;

struct proxy_setup {
	const struct policy *policy; /* borrowed until the next update, or the end */
	char *const *environment;    /* the caller's, which may name an upstream proxy */
	int event_fd;		     /* borrowed; events and questions go here, answers come back */
	struct port_set ports;	     /* to publish; the policy's own publish rules are not read */
};

/* Before the sandbox exists: checks the upstream, and binds the published ports on the host. */
int proxy_handle_new(const struct proxy_setup *setup, struct proxy_handle **out, struct error *err);
/*
 * Sets up the loopback and the initial listeners in a new network namespace. Keeps copies of the
 * descriptors of that namespace and of its user namespace.
 */
int proxy_handle_attach(struct proxy_handle *handle, int user_fd, int net_fd,
			struct failure *failure);
/* Those of the setup's ports that were not taken. */
struct port_set proxy_handle_published(const struct proxy_handle *handle);

/* Readable when proxy_handle_dispatch() has work. */
int proxy_handle_fd(const struct proxy_handle *handle);
void proxy_handle_dispatch(struct proxy_handle *handle);
/*
 * For a session: puts another policy in force, and returns once it is. Connections that it still
 * allows go on, and names keep their addresses. On failure, the old policy stays or the network is
 * closed. The setup's event_fd is ignored.
 */
int proxy_handle_update(struct proxy_handle *handle, const struct proxy_setup *setup,
			struct error *err);
/* Takes over the socket on which the gateway can ask a command's supervisor for credentials. */
void proxy_handle_add_source(struct proxy_handle *handle, int fd);
/* For a session, when a command ends: returns once every denial so far is on event_fd. */
void proxy_handle_sync(struct proxy_handle *handle);
/* Whether the proxy has died. The network is then closed until an update succeeds. */
bool proxy_handle_failed(const struct proxy_handle *handle);
/* Tells the proxy to deliver what was sent and to exit. Go on dispatching while it is running. */
void proxy_handle_stop(struct proxy_handle *handle);
bool proxy_handle_running(const struct proxy_handle *handle);
void proxy_handle_free(struct proxy_handle *handle);
