#include "proxy/name_server.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "proxy/dns.h"
#include "proxy/listeners.h"
#include "proxy/loopback_names.h"
#include "proxy/virtual_address.h"

enum {
	SAME_LOOKUP_MS = 1000,
	/* After this many queries, the other sockets get their turn. */
	UDP_ROUNDS = 256,
	TCP_ROUNDS = 16,
};

/* A client sends several queries for one lookup, at least one per family. Report only the first. */
static void report_denial(struct proxy *proxy, const struct host *host)
{
	if (proxy->loop.now_ms < proxy->last_denied_ms + SAME_LOOKUP_MS &&
	    str_equal(proxy->last_denied.name, host->name))
		return;
	proxy->last_denied = *host;
	proxy->last_denied_ms = proxy->loop.now_ms;
	const struct host_decision decided =
		decide_host(proxy->policy, &proxy->upstreams, host->name, 0);
	free(event_queue_decision(&proxy->events, proxy->policy, &decided,
				  (struct event){ .kind = EVENT_DENY }));
}

/* The listeners must exist before the client learns the address. */
static enum dns_code give_address(struct proxy *proxy, const char *name, const struct ports *ports,
				  uint32_t *ipv4)
{
	*ipv4 = virtual_address_of(&proxy->virtual_names, name);
	if (!*ipv4) {
		event_queue_note(
			&proxy->events,
			"the sandbox has looked up %d hosts, which is the most; a new command, or a new session, starts afresh",
			MAX_VIRTUAL_ADDRESSES);
		return DNS_FAILED;
	}
	vec_foreach(port, ports)
		listeners_ensure(proxy, *ipv4, *port);
	return DNS_OK;
}

static enum dns_code look_up(struct proxy *proxy, const struct dns_query *query, uint32_t *ipv4)
{
	const char *name = query->host.name;
	if (host_is_localhost(&query->host)) {
		*ipv4 = query->type == DNS_TYPE_A ? INADDR_LOOPBACK : 0;
		return DNS_OK;
	}
	const struct ports ports = decide_host_ports(proxy->policy, &proxy->upstreams, name);
	auto_free uint16_t *owned = ports.items;
	if (ports.len)
		return query->type == DNS_TYPE_A ? give_address(proxy, name, &ports, ipv4) : DNS_OK;

	/* Tools also ask for SRV and PTR records, and work without them, so those go unreported. */
	if (query->type == DNS_TYPE_A || query->type == DNS_TYPE_AAAA)
		report_denial(proxy, &query->host);
	return DNS_NO_SUCH_NAME;
}

/* Appends the answer to a message. Returns false if the message is no query. */
static bool answer_query(struct proxy *proxy, const void *message, size_t len, struct buf *answer)
{
	struct dns_query query;
	if (!dns_parse(message, len, &query))
		return false;
	if (query.code == DNS_OK) {
		const struct loopback_addresses found =
			loopback_name_find(proxy->policy, &query.host);
		if (found.len) {
			dns_answer(&query, DNS_OK, found.items, found.len, answer);
			return true;
		}
	}
	uint32_t ipv4 = 0;
	const enum dns_code code =
		query.code == DNS_OK ? look_up(proxy, &query, &ipv4) : query.code;
	const struct address address = address_from_ipv4(ipv4);
	dns_answer(&query, code, &address, ipv4 != 0, answer);
	return true;
}

static void answer_knock(struct proxy *proxy, const void *message, struct buf *answer)
{
	struct reader reader = reader_of(message, PORT_KNOCK_LEN);
	listeners_open_localhost(proxy, reader_u16(&reader));
	buf_add(answer, message, PORT_KNOCK_LEN);
}

void name_server_serve_udp(struct proxy *proxy, int fd)
{
	for (int round = 0; round < UDP_ROUNDS; round++) {
		char message[DNS_MAX_QUERY_LEN];
		struct endpoint client = { .len = sizeof(client.ipv6) };
		const ssize_t len =
			recvfrom(fd, message, sizeof(message), 0, &client.any, &client.len);
		if (len < 0)
			return;
		auto_buf struct buf answer = { 0 };
		if (len == PORT_KNOCK_LEN)
			answer_knock(proxy, message, &answer);
		if (answer.len || answer_query(proxy, message, (size_t)len, &answer))
			(void)sendto(fd, answer.data, answer.len, 0, &client.any, client.len);
	}
	loop_again(&proxy->loop, fd);
}

/* Over TCP, two bytes of length precede each message. Returns whether it answered one. */
static bool answer_next(struct connection *connection)
{
	struct stream *queries = &connection->to_server;
	stream_read(queries, 2 + DNS_MAX_QUERY_LEN);
	struct reader reader = reader_of(queries->unparsed.data, queries->unparsed.len);
	const size_t len = reader_u16(&reader);
	const uint8_t *message = reader_bytes(&reader, len);
	if (reader.failed && len <= DNS_MAX_QUERY_LEN)
		return false;
	auto_buf struct buf answer = { 0 };
	if (len > DNS_MAX_QUERY_LEN || !answer_query(connection->proxy, message, len, &answer)) {
		connection_reset(connection);
		return false;
	}
	stream_drop(queries, 2 + len);
	buf_add_number(&connection->to_client.queued, answer.len, 2);
	buf_add(&connection->to_client.queued, answer.data, answer.len);
	connection_enter(connection, STATE_DNS, REQUEST_TIMEOUT_MS);
	return true;
}

void name_server_serve_tcp(struct connection *connection)
{
	int round = 0;
	while (round < TCP_ROUNDS && stream_flush(&connection->to_client) &&
	       answer_next(connection))
		round++;
	if (round == TCP_ROUNDS)
		loop_again(&connection->proxy->loop, connection->client.fd);
	else if (connection->client.gone || connection_is_late(connection) ||
		 (connection->to_server.ended && !connection->to_client.queued.len))
		connection->state = STATE_ENDED;
}
