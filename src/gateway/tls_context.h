/* How the gateway speaks TLS: as the host to a client, and as a client that checks the host. */
#pragma once

#include "base/vec.h"
#include "gateway/openssl.h"
#include "spec/host.h"

struct issued {
	char *name;
	X509 *certificate;
};

struct tls_context {
	char *folder; /* of the authority that is loaded; NULL if none is */
	SSL_CTX *settings;
	X509 *authority;
	EVP_PKEY *authority_key;
	EVP_PKEY *key; /* of every host's certificate */
	struct VEC(struct issued) issued;
};

/* Loads the authority in that folder, unless it is the one in use. Returns whether it is ready. */
bool tls_context_use(struct tls_context *context, const char *folder);
/* These two return NULL on failure. */
SSL *tls_toward_client(struct tls_context *context, const struct host *host);
SSL *tls_toward_server(const struct tls_context *context, const struct host *host);
