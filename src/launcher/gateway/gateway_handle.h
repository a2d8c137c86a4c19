/* The launcher's handle on the gateway, which starts and ends with the proxy. Errors are -errno. */
#pragma once

#include <sys/types.h>

#include "spec/channel.h"
#include "spec/policy.h"

/* A zeroed one is ready for use. */
struct gateway_handle {
	pid_t pid; /* 0 while none runs */
	struct channel control;
	struct VEC(int) source_fds; /* that no gateway has been given yet */
};

/* Returns the proxy's end of the socket of proxy/handover.h. */
int gateway_handle_start(struct gateway_handle *handle, int event_fd, bool lenient);
/* Returns once the policy is in force. */
int gateway_handle_configure(struct gateway_handle *handle, const struct policy *policy);
/* Takes over a command's source socket. It goes to the gateway as soon as there is one. */
int gateway_handle_add_source(struct gateway_handle *handle, int fd);
void gateway_handle_kill(struct gateway_handle *handle);
void gateway_handle_free(struct gateway_handle *handle);
