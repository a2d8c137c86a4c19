/* The real values of credentials. Each is asked of the newest command's supervisor at first use. */
#pragma once

#include "gateway/protocol.h"
#include "proxy/loop.h"
#include "spec/policy.h"

struct secret {
	char *placeholder;
	enum secret_outcome outcome;
	char *text;	  /* the value, or what went wrong; NULL until the answer has come */
	int asked_fd;	  /* the source whose answer is awaited, or -1 */
	int64_t since_ms; /* when the answer came */
};

struct secrets {
	struct loop *loop;
	struct VEC(struct secret) known;
	struct VEC(int) source_fds; /* the oldest first */
};

/* NULL until the answer has come; the caller tries again after secrets_hear(). */
const struct secret *secrets_get(struct secrets *secrets, const char *placeholder);
/* A server has refused the value, which may have expired. */
void secrets_doubt(struct secrets *secrets, const char *placeholder);
/* Takes over the source socket of a command that is starting. */
void secrets_add_source(struct secrets *secrets, int fd);
void secrets_hear(struct secrets *secrets, int fd);
/* Forgets the values that the policy has no placeholder for. */
void secrets_review(struct secrets *secrets, const struct policy *policy);
