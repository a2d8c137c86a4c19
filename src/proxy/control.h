/* The control socket between the launcher and the proxy, and the proxy's part of the spec. */
#pragma once

#include "spec/channel.h"
#include "spec/policy.h"

enum control_message {
	/*
	 * Comes once, with the descriptors of enum control_fd. Its one byte is 1 if the proxy may
	 * run on a kernel without seccomp.
	 */
	CONTROL_ATTACH,
	/*
	 * Puts a policy in force, at the start and for each later command of a session. It comes
	 * with the initial listeners. The first byte counts those in the sandbox's network, which
	 * precede the published ones. The rest is from proxy_spec_write().
	 */
	CONTROL_CONFIGURE,
	/* Closes the on-demand listeners for bare addresses, which an initial one may now need. */
	CONTROL_CLOSE_BARE,
	/* Reports every denial so far. */
	CONTROL_SYNC,
	/* The proxy's answer to those three. If it cannot do what they ask, it exits instead. */
	CONTROL_DONE,
	/* The command has ended. The proxy delivers what it sent, writes its records and exits. */
	CONTROL_STOP,
	/* Comes with the socket of handover.h, before the first policy that opens a host. */
	CONTROL_GATEWAY,
};

enum control_fd {
	CONTROL_FD_EVENTS, /* events and questions go out, and answers come back */
	CONTROL_FD_USER_NS,
	CONTROL_FD_NET_NS,
	CONTROL_FD_COUNT,
};

/* The launcher is the client. */
extern const struct message_rule control_rules[];

/*
 * Writes all that the proxy may know: the network's rules and settings, and those of the caller's
 * variables that name an upstream proxy. "out" must be empty.
 */
void proxy_spec_write(const struct policy *policy, char *const *environment, struct buf *out);
/* Returns 0, or -EBADMSG for a damaged spec. The caller frees the variables in either case. */
int proxy_spec_read(const void *data, size_t len, struct strv *variables, struct policy **policy);

/* Gives the launcher's sends and receives on such a socket a time limit. Returns 0 or -errno. */
int control_limit_waits(int fd);
/* Whether the gateway is told the rules of this key. The proxy's spec has them too. */
bool gateway_needs(enum key key);

/* The proxy process. It exits with 0 after CONTROL_STOP, and otherwise with an errno. */
int proxy_main(void);
