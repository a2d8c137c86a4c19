/*
 * The socket on which the proxy lends the gateway a connection to an opened host. The proxy keeps
 * its own descriptors, so it still logs the connection, and can end it when the policy changes.
 */
#pragma once

#include <stdint.h>

#include "spec/host.h"

enum {
	HANDOVER_CLIENT_FD,
	HANDOVER_SERVER_FD,
	HANDOVER_FD_COUNT
};

/*
 * The id of no connection. From the proxy, without sockets, it says that the command has ended.
 * From the gateway, it then says that what the command sent is still being delivered.
 */
#define HANDOVER_STOPPING 0

/* To the gateway, with the two sockets. What the client has sent already follows it. */
struct handover {
	uint64_t id;
	struct host host;
};

/* Back to the proxy, once the gateway has closed its descriptors. */
struct handback {
	uint64_t id;
	uint64_t sent;
	uint64_t received;
};
