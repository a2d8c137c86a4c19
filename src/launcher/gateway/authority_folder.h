/*
 * The folders in which certificate authorities are kept, below "tls" in cordon's state. A folder is
 * named after all that went into it, and never changes. gateway/protocol.h lists its files.
 */
#pragma once

#include "spec/policy.h"

/* The variables with which programs are pointed at a bundle of certificates. Ends with NULL. */
extern const char *const bundle_variables[];

struct authority_order {
	struct buf items; /* see enum authority_item */
	char *folder;
	struct strv root_paths;	 /* the caller's trust store, as the variables name it */
	char *system_bundle;	 /* a real path, or NULL */
	struct strv java_stores; /* real paths */
};

/* Looks at the trust stores of this machine and caller. Changes nothing. */
struct authority_order authority_order_of(const struct policy *policy, char *const *environment);
/* Makes the folder, unless it is there. Fails if OpenSSL is missing. */
int authority_order_fill(const struct authority_order *order, struct error *err);
void authority_order_free(struct authority_order *order);
