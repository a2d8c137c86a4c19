/* What the launcher says to the gateway, and to the process that makes its authority. */
#pragma once

#include "spec/channel.h"

enum gateway_message {
	/* With the descriptors of enum gateway_fd. Its one byte is as in CONTROL_ATTACH. */
	GATEWAY_ATTACH,
	/* A sealed policy, with the keys of gateway_needs(). */
	GATEWAY_CONFIGURE,
	/* With a command's source socket, which is described below. */
	GATEWAY_SOURCE,
	/* The answer to the last two. If it cannot do what they ask, the gateway exits instead. */
	GATEWAY_DONE,
};

enum gateway_fd {
	GATEWAY_FD_EVENTS,
	GATEWAY_FD_HANDOVER, /* see proxy/handover.h */
	GATEWAY_FD_COUNT,
};

/* The launcher is the client. */
extern const struct message_rule gateway_rules[];

/*
 * On a source socket the gateway sends a credential's placeholder. The answer is one of these in a
 * byte, the placeholder, and the value or the problem; both texts end with a NUL.
 */
enum secret_outcome {
	SECRET_FAILED,
	SECRET_FOR_COMMAND, /* the session's next command fetches it again */
	SECRET_FOR_SESSION,
};

enum {
	SECRET_MAX_LEN = 16 << 10
};

/* The files in an authority's folder. */
#define AUTHORITY_KEY "key.der"
#define AUTHORITY_CERTIFICATE "certificate.der"
#define AUTHORITY_ROOTS "roots"		 /* what servers are checked against, by subject's hash */
#define AUTHORITY_BUNDLE "ca-bundle.pem" /* all that clients trusted before, and the authority */
#define AUTHORITY_EXTRA "ca.pem"	 /* Node's extra certificates, and the authority */
#define AUTHORITY_JAVA "cacerts"	 /* the bundle as a Java key store */
#define AUTHORITY_LIBRARY "library"	 /* a symlink to the OpenSSL that made them */

/*
 * An order is a list of items, each one of these in a byte and then a text with its NUL. The answer
 * is empty, or an error's message.
 */
enum authority_item {
	ITEM_FOLDER, /* exists and is empty; the key is kept in its parent */
	ITEM_HOST,   /* a name or an address; "*" for any */
	ITEM_ROOTS,  /* a file or folder of certificates that both the gateway and clients trust */
	ITEM_BUNDLE, /* one that only clients trust */
	ITEM_EXTRA,  /* one that only Node trusts */
	ITEM_JAVA,   /* Java's own store */
};

enum {
	AUTHORITY_ORDER
};

extern const struct message_rule authority_rules[];

/* The two processes. Each exits with 0 or an errno. */
int gateway_main(void);
int authority_main(void);
