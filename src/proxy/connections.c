#include "proxy/connections.h"

#include <string.h>

#include "proxy/http_forward.h"
#include "proxy/inspect.h"
#include "proxy/listeners.h"
#include "proxy/name_server.h"
#include "proxy/opened.h"
#include "proxy/permit.h"
#include "proxy/relay.h"
#include "proxy/route.h"
#include "proxy/virtual_address.h"

enum {
	ACCEPT_ROUNDS = 64 /* then the other sockets get their turn */
};

/* clang-format off */
static void (*const steps[])(struct connection *connection) = {
	[STATE_DNS]           = name_server_serve_tcp,
	[STATE_PROXY_REQUEST] = inspect_proxy_request,
	[STATE_DECIDE]        = permit_host,
	[STATE_ROUTE]         = route_choose,
	[STATE_PEEK]          = inspect_peek,
	[STATE_RESOLVE]       = route_resolve,
	[STATE_DIAL]          = route_dial,
	[STATE_TUNNEL]        = http_forward_await_tunnel,
	[STATE_CONNECTED]     = relay_begin,
	[STATE_HAND_OVER]     = opened_hand_over,
	[STATE_OPENED]        = opened_wait,
	[STATE_RELAY]         = relay_move,
	[STATE_CLOSE]         = relay_close,
};
/* clang-format on */

/* A question is withdrawn, as if refused, once the command or the client has gone. */
static bool awaits_answer(struct connection *connection)
{
	if (connection->question && (connection->proxy->stop_ms || connection->client.gone))
		permit_answer(connection, false);
	return connection->question;
}

/* Runs steps until the connection must wait, and frees it if it has ended. */
static void advance(struct connection *connection)
{
	struct proxy *proxy = connection->proxy;
	connection->wake_ms = 0;
	while (!awaits_answer(connection) && connection->state != STATE_ENDED) {
		const enum connection_state state = connection->state;
		steps[state](connection);
		if (connection->state == state && !connection->question)
			break;
	}
	if (connection->state == STATE_ENDED) {
		connection_free(connection);
		return;
	}
	if (!connection->question)
		connection->wake_ms =
			loop_earlier(connection->wake_ms, connection_deadline(connection));
	proxy->timer_ms = loop_earlier(proxy->timer_ms, connection->wake_ms);
}

void connections_notice(struct connection *connection, int fd, uint32_t events)
{
	if (fd == connection->client.fd)
		peer_notice(&connection->client, events);
	else if (fd == connection->server.fd)
		peer_notice(&connection->server, events);
	advance(connection);
}

static enum connection_kind kind_of(const struct proxy *proxy, const struct address *address,
				    const struct host *host)
{
	const struct address ours = address_from_ipv4(PROXY_IPV4);
	if (address_equal(address, &ours))
		return host->port == NAMESERVER_PORT ? CONNECTION_DNS : CONNECTION_HTTP_PROXY;
	/* A tool's own settings may name the upstream proxy. We answer in that proxy's place. */
	if (upstreams_have(&proxy->upstreams, host))
		return CONNECTION_HTTP_PROXY;
	return address_classify(address) == ADDRESS_LOOPBACK ? CONNECTION_LOOPBACK
							     : CONNECTION_DIRECT;
}

/* Sets the connection's kind and host from the address that the client connected to. */
static bool identify(struct connection *connection, bool published)
{
	const struct proxy *proxy = connection->proxy;
	const struct endpoint local = endpoint_of_socket(connection->client.fd);
	struct host *host = &connection->host;
	struct address address;
	if (local.len && local.any.sa_family == AF_UNIX) {
		connection->kind = CONNECTION_ABSTRACT;
		memcpy(host->name, local.local.sun_path, sizeof(local.local.sun_path));
		host->name[0] = '@';
		return true;
	}
	if (!local.len || !address_from_socket(&local.any, &address, &host->port))
		return false;
	*host = virtual_address_host(&proxy->virtual_names, &address, host->port);
	connection->kind = published ? CONNECTION_PUBLISHED : kind_of(proxy, &address, host);
	return true;
}

void connections_accept(struct proxy *proxy, int listener_fd, bool published)
{
	for (int round = 0; round < ACCEPT_ROUNDS; round++) {
		const int fd = listeners_accept(proxy, listener_fd);
		if (fd < 0)
			return;
		dial_tune_local(fd);
		struct connection *connection = connection_new(proxy, fd);
		if (!identify(connection, published) ||
		    loop_add(&proxy->loop, fd, WATCH_CONNECTION, connection) < 0)
			connection_reset(connection);
		else if (connection->kind == CONNECTION_DNS)
			connection_enter(connection, STATE_DNS, REQUEST_TIMEOUT_MS);
		else if (connection->kind == CONNECTION_HTTP_PROXY)
			connection_enter(connection, STATE_PROXY_REQUEST, REQUEST_TIMEOUT_MS);
		else
			connection_enter(connection, STATE_DECIDE, 0);
		advance(connection);
	}
	loop_again(&proxy->loop, listener_fd);
}

/* The loop's body may free the connection. */
#define connections_foreach(connection, proxy)                                                     \
	for (struct connection *connection = LIST_FIRST(&(proxy)->connections), *next_;            \
	     connection && (next_ = LIST_NEXT(connection, link), true); (connection) = next_)

void connections_run_timers(struct proxy *proxy)
{
	if (!proxy->timer_ms || proxy->loop.now_ms < proxy->timer_ms)
		return;
	proxy->timer_ms = 0;
	connections_foreach(connection, proxy) {
		if (connection->wake_ms && connection->wake_ms <= proxy->loop.now_ms)
			advance(connection);
		else
			proxy->timer_ms = loop_earlier(proxy->timer_ms, connection->wake_ms);
	}
}

void connections_run(struct proxy *proxy, enum connection_state first, enum connection_state last)
{
	connections_foreach(connection, proxy) {
		if (connection->state >= first && connection->state <= last)
			advance(connection);
	}
}

void connections_answer(struct proxy *proxy, uint32_t question, bool yes)
{
	connections_foreach(connection, proxy) {
		if (!connection->question || (question && connection->question != question))
			continue;
		if (question)
			permit_answer(connection, yes);
		connection->question = 0;
		advance(connection);
	}
}

void connections_take_back(struct proxy *proxy, const struct handback *back)
{
	connections_foreach(connection, proxy) {
		if (connection->state == STATE_OPENED && connection->handover_id == back->id) {
			opened_take_back(connection, back);
			advance(connection);
			return;
		}
	}
}

void connections_review(struct proxy *proxy)
{
	connections_foreach(connection, proxy) {
		if (connection->state >= STATE_DECIDE && connection->state <= STATE_RELAY &&
		    !permit_review(connection))
			advance(connection);
	}
}
