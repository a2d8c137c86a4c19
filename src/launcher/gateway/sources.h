/*
 * The supervisor's end of a source socket (gateway/protocol.h). A process of its own fetches each
 * value and sends it straight to the gateway, so a slow program holds up nothing else, and the
 * supervisor never has what a file or a program gave.
 */
#pragma once

#include "spec/policy.h"

struct sources {
	int fd;		/* ours; -1 without credentials, and once the gateway has gone */
	int gateway_fd; /* until it is passed on */
};

/* Makes the socket, if the policy has a credential. Returns 0 or -errno. */
int sources_open(struct sources *sources, const struct policy *policy);
/* When "fd" is readable. "environment" is the caller's. */
void sources_hear(struct sources *sources, const struct policy *policy, char *const *environment);
