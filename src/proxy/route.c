#include "proxy/route.h"

#include <netdb.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "proxy/decide_request.h"
#include "proxy/permit.h"

enum {
	PEEK_TIMEOUT_MS = 1000
};

/* A server on "localhost" may listen on either 127.0.0.1 or ::1. */
static const struct classified_address loopbacks[] = {
	{ { { [10] = 0xff, [11] = 0xff, [12] = 127, [15] = 1 } }, ADDRESS_LOOPBACK },
	{ { { [15] = 1 } }, ADDRESS_LOOPBACK },
};

static struct dial *begin_dial(struct connection *connection)
{
	struct proxy *proxy = connection->proxy;
	connection->dial = mem_zeroed(1, sizeof(*connection->dial));
	connection->dial->loop = &proxy->loop;
	connection->dial->owner = connection;
	if (connection->kind == CONNECTION_PUBLISHED)
		connection->dial->helper = &proxy->netns_helper;
	connection_enter(connection, STATE_DIAL, DIAL_TIMEOUT_MS);
	return connection->dial;
}

/*
 * The very addresses that are checked here are dialed, with no second lookup that a hostile name
 * server could answer differently. Two kinds of server need no check: the upstream proxy, which is
 * the user's own choice, and the server behind a published port, which is inside the sandbox.
 */
static void dial_addresses(struct connection *connection,
			   const struct classified_address *addresses, size_t len, uint16_t port)
{
	const struct policy *policy = connection->proxy->policy;
	const struct host *host = &connection->host;
	const bool trusted = connection->upstream.port || connection->kind == CONNECTION_PUBLISHED;
	struct dial *dial = begin_dial(connection);
	for (size_t i = 0; i < len; i++)
		if (trusted || permit_address(connection, addresses[i]))
			dial_add(dial, endpoint_of(&addresses[i].address, port));
	if (dial->len)
		return;
	const struct host_decision decided = decide_host_address(policy, host, addresses[0]);
	permit_deny(connection, &decided, NULL);
}

/* The upstream proxy has its own loopback and name server, so it cannot serve such hosts. */
static const struct upstream *upstream_of(const struct connection *connection)
{
	const struct proxy *proxy = connection->proxy;
	const struct host *host = &connection->host;
	struct address fixed;
	if (host_kind(host) != ADDRESS_ORDINARY || host_fixed_address(proxy->policy, host, &fixed))
		return NULL;
	return upstreams_choose(&proxy->upstreams, host, connection->is_plain_http);
}

static void use_upstream(struct connection *connection, const struct upstream *upstream)
{
	if (upstream->problem) {
		connection_fail(connection, 502, "%s is allowed, but %s cannot be used: %s",
				connection->host.name, upstream->source, upstream->problem);
		return;
	}
	connection->upstream = upstream->host;
	connection->credentials = upstream->credentials ? str_copy(upstream->credentials) : NULL;
	if (connection->kind == CONNECTION_DIRECT && connection->host.port == HTTP_PORT &&
	    !connection->is_opened)
		connection_enter(connection, STATE_PEEK, PEEK_TIMEOUT_MS);
	else
		connection_enter(connection, STATE_RESOLVE, DIAL_TIMEOUT_MS);
}

void route_choose(struct connection *connection)
{
	if (connection->kind == CONNECTION_PUBLISHED) {
		dial_addresses(connection, loopbacks, ARRAY_LEN(loopbacks), connection->host.port);
		return;
	}
	if (connection->kind == CONNECTION_ABSTRACT) {
		struct endpoint endpoint;
		if (endpoint_abstract(connection->host.name + 1, &endpoint))
			dial_add(begin_dial(connection), endpoint);
		else
			connection_reset(connection);
		return;
	}
	connection->is_opened = host_opening_rule(connection->proxy->policy, &connection->host);
	const struct upstream *upstream = upstream_of(connection);
	if (upstream)
		use_upstream(connection, upstream);
	else
		connection_enter(connection, STATE_RESOLVE, DIAL_TIMEOUT_MS);
}

/* "what" says what is wrong with the machine that we tried: the host, or the upstream proxy. */
static void unreachable(struct connection *connection, const char *what, const char *cause)
{
	const struct host *upstream = &connection->upstream;
	const struct host_text host = host_format(connection->host.name, connection->host.port);
	if (connection->kind == CONNECTION_PUBLISHED)
		connection_reset(connection);
	else if (upstream->port)
		connection_fail(connection, 502, "%s is allowed, but the upstream proxy %s %s: %s",
				host.text, host_format(upstream->name, upstream->port).text, what,
				cause);
	else
		connection_fail(connection, 502, "%s is allowed, but %s: %s", host.text, what,
				cause);
}

void route_resolve(struct connection *connection)
{
	struct proxy *proxy = connection->proxy;
	const bool direct = !connection->upstream.port;
	const struct host *host = direct ? &connection->host : &connection->upstream;
	struct classified_address fixed;
	if (host_fixed_address(proxy->policy, host, &fixed.address)) {
		fixed.kind = address_classify(&fixed.address);
		dial_addresses(connection, &fixed, 1, host->port);
		return;
	}
	if (direct && host_is_loopback(host)) {
		dial_addresses(connection, loopbacks, ARRAY_LEN(loopbacks), host->port);
		return;
	}
	const struct lookup *lookup =
		resolver_get(&proxy->resolver, host->name, proxy->loop.now_ms);
	if (!lookup && connection_is_late(connection))
		unreachable(connection, "cannot be resolved", "the name server did not answer");
	else if (lookup && (lookup->error || !lookup->len))
		unreachable(connection, "cannot be resolved",
			    gai_strerror(lookup->error ? lookup->error : EAI_NONAME));
	else if (lookup)
		dial_addresses(connection, lookup->found, lookup->len, host->port);
}

/* A new socket's buffer always has room for the whole request. */
static void request_tunnel(struct connection *connection)
{
	auto_buf struct buf request = { 0 };
	http_write_connect(&connection->host, connection->credentials, &request);
	(void)send(connection->server.fd, request.data, request.len, MSG_NOSIGNAL);
	connection_enter(connection, STATE_TUNNEL, DIAL_TIMEOUT_MS);
}

void route_dial(struct connection *connection)
{
	const int fd = dial_step(connection->dial);
	if (fd == -EINPROGRESS && !connection_is_late(connection)) {
		connection->wake_ms = connection->dial->next_ms;
		return;
	}
	if (fd < 0) {
		unreachable(connection, "cannot be reached",
			    strerror(fd == -EINPROGRESS ? ETIMEDOUT : -fd));
		return;
	}
	dial_free(ptr_take(connection->dial));
	dial_tune(fd);
	connection->server = (struct peer){ .fd = fd, .readable = true, .writable = true };
	/* A review during the dial could not yet know which address would answer. */
	if (connection->policy_changed && !permit_review(connection))
		return;
	if (connection->upstream.port &&
	    (!connection->is_plain_http || connection->is_websocket || connection->is_opened))
		request_tunnel(connection);
	else
		connection_enter(connection, STATE_CONNECTED, 0);
}
