/*
 * One client's connection, from accept() to its record in the log. It is a state machine:
 * connections.c runs the step of the current state on every event, until a step moves it on.
 */
#pragma once

#include "proxy/dial.h"
#include "proxy/http.h"
#include "proxy/proxy.h"

/* What the client connected to. */
enum connection_kind {
	CONNECTION_DIRECT,     /* a virtual address, or a bare address */
	CONNECTION_LOOPBACK,   /* a port of the host's loopback */
	CONNECTION_HTTP_PROXY, /* our HTTP proxy, so its request names the host */
	CONNECTION_DNS,
	CONNECTION_ABSTRACT,  /* an abstract Unix socket of the host */
	CONNECTION_PUBLISHED, /* a published port: the client is on the host, the server inside */
};

/* In the order in which a connection passes through them. It skips those that it does not need. */
enum connection_state {
	STATE_DNS,	     /* answering DNS queries, until the client leaves */
	STATE_PROXY_REQUEST, /* reading the request of a client of our HTTP proxy */
	STATE_DECIDE,	     /* asking the policy, and perhaps a person */
	STATE_ROUTE,	     /* choosing between a direct connection and the upstream proxy */
	STATE_PEEK,	     /* finding out whether the upstream proxy must be sent plain HTTP */
	STATE_RESOLVE,
	STATE_DIAL,
	STATE_TUNNEL,	 /* waiting for the upstream proxy's answer to CONNECT */
	STATE_CONNECTED, /* choosing what to read of the bytes that follow */
	STATE_HAND_OVER, /* lending it to the gateway, if its host is opened */
	STATE_OPENED,	 /* waiting for the gateway to be done */
	STATE_RELAY,
	STATE_CLOSE, /* letting the last bytes leave */
	STATE_ENDED,
};

/* What STATE_RELAY does with the bytes of one direction. */
enum relay_mode {
	RELAY_SPLICE,
	RELAY_SNIFF, /* find the host that the client's first bytes name */
	RELAY_HTTP_BODY,
	RELAY_HTTP_RESPONSE,
};

enum {
	REQUEST_TIMEOUT_MS = 10000,
	DIAL_TIMEOUT_MS = 30000,
	CLOSE_TIMEOUT_MS = 30000,
	STOP_TIMEOUT_MS = 2000, /* after the command has ended, while nothing is delivered */
};

struct connection {
	struct proxy *proxy;
	LIST_ENTRY(connection) link;
	enum connection_kind kind;
	enum connection_state state;
	int64_t deadline_ms; /* when the state times out, or 0 */
	int64_t wake_ms;     /* when to run its step even without an event, or 0 */

	struct peer client;
	struct peer server;
	struct stream to_server;
	struct stream to_client;
	struct dial *dial;
	bool connected;
	bool aborted;	     /* both peers get a reset */
	bool policy_changed; /* since the connection was accepted */

	struct host host;    /* where it leads; "@name" for an abstract socket */
	struct host claimed; /* a different host that the client's first bytes named */
	uint32_t question;   /* the id of the question whose answer it waits for, or 0 */
	bool host_approved;  /* by an answer */
	bool claim_approved;
	struct host upstream; /* the upstream proxy that it goes through; port 0 without one */
	char *credentials;    /* for that proxy, or NULL */

	bool is_opened;	      /* its host has a credential or a request rule */
	uint64_t handover_id; /* not 0 while the gateway has the sockets too */

	enum relay_mode to_server_mode;
	enum relay_mode to_client_mode;
	size_t passed_len;  /* how much of to_server.unparsed was sent on before it was sniffed */
	bool owes_reply;    /* the client has spoken HTTP to us, and has had no response */
	bool is_plain_http; /* it carries one HTTP request, which http_forward.c rewrites */
	bool is_websocket;
	bool is_ssh;
	struct http_body body;
};

/* Takes the client's socket, and adds the connection to the proxy's list. */
struct connection *connection_new(struct proxy *proxy, int client_fd);
/* Logs the connection if it reached a server, and closes its sockets. */
void connection_free(struct connection *connection);

/* timeout_ms is 0 for a state that does not time out. */
void connection_enter(struct connection *connection, enum connection_state state,
		      int64_t timeout_ms);
/* When the current state times out, or 0. Once the command has ended, every state does. */
int64_t connection_deadline(const struct connection *connection);
bool connection_is_late(const struct connection *connection);

/* Ends the connection with a reset. */
void connection_reset(struct connection *connection);
/* The same, except that a client which is owed a reply gets this HTTP status and text. */
void connection_refuse(struct connection *connection, unsigned int status, const char *reason);
/* As connection_refuse(), and the text also becomes a note for the agent. */
PRINTF_LIKE(3, 4)
void connection_fail(struct connection *connection, unsigned int status, const char *format, ...);
