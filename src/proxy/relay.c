#include "proxy/relay.h"

#include <string.h>

#include "base/text.h"
#include "proxy/decide_request.h"
#include "proxy/http_forward.h"
#include "proxy/inspect.h"
#include "proxy/permit.h"
#include "proxy/sniff.h"

enum {
	CLOSE_POLL_MS = 10, /* no event tells that a socket has sent everything, so we poll */
};

/* A rule for a port of the host's loopback opens that whole server, under any name. */
static bool needs_sniffing(const struct connection *connection)
{
	return connection->is_plain_http || (!host_is_loopback(&connection->host) &&
					     (connection->kind == CONNECTION_DIRECT ||
					      connection->kind == CONNECTION_HTTP_PROXY));
}

void relay_begin(struct connection *connection)
{
	static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
	if (connection->owes_reply && !connection->is_plain_http) {
		(void)send(connection->client.fd, established, strlen(established), MSG_NOSIGNAL);
		connection->owes_reply = false;
	}
	connection->connected = true;
	if (connection->is_opened) {
		connection_enter(connection, STATE_HAND_OVER, REQUEST_TIMEOUT_MS);
		return;
	}
	if (needs_sniffing(connection))
		connection->to_server_mode = RELAY_SNIFF;
	else
		stream_pass(&connection->to_server, connection->to_server.unparsed.len);
	if (connection->is_plain_http && !connection->is_websocket)
		connection->to_client_mode = RELAY_HTTP_RESPONSE;
	connection_enter(connection, STATE_RELAY, 0);
}

static bool is_relaying(const struct connection *connection)
{
	return connection->state == STATE_RELAY && !connection->question;
}

/* These two return true if they stopped early to be fair to other connections. */
static bool move_to_server(struct connection *connection)
{
	if (connection->to_server_mode == RELAY_SNIFF)
		inspect_first_bytes(connection);
	if (!is_relaying(connection))
		return false;
	if (connection->to_server_mode == RELAY_HTTP_BODY)
		return http_forward_body(connection);
	if (connection->to_server_mode == RELAY_SPLICE)
		return stream_splice(&connection->to_server, &connection->proxy->pipes);
	stream_flush(&connection->to_server);
	return false;
}

/*
 * Some servers skip lines before a client's version, so ssh can hide from a look at the client's
 * first bytes. Returns false until the server has begun with something else.
 */
static bool may_pass_greeting(struct connection *connection)
{
	struct stream *stream = &connection->to_client;
	if (stream->delivered || connection->kind == CONNECTION_PUBLISHED ||
	    !rule_against_ssh(connection->proxy->policy, &connection->host))
		return true;
	if (!stream->queued.len && stream_read(stream, strlen(SSH_GREETING)))
		stream_pass(stream, stream->unparsed.len);
	return stream->queued.len &&
	       (!str_after(buf_str(&stream->queued), SSH_GREETING) || permit_ssh(connection));
}

/* This does not wait for the client's first bytes, because some servers speak first. */
static bool move_to_client(struct connection *connection)
{
	if (connection->to_client_mode == RELAY_HTTP_RESPONSE && http_forward_response(connection))
		return true;
	return connection->to_client_mode == RELAY_SPLICE && may_pass_greeting(connection) &&
	       stream_splice(&connection->to_client, &connection->proxy->pipes);
}

void relay_move(struct connection *connection)
{
	struct proxy *proxy = connection->proxy;
	/* After the command has ended, only the bytes that it sent still matter. */
	const struct stream *from_sandbox = connection->kind == CONNECTION_PUBLISHED
						    ? &connection->to_client
						    : &connection->to_server;
	const uint64_t delivered_before = from_sandbox->delivered;
	bool more = move_to_server(connection);
	if (is_relaying(connection))
		more |= move_to_client(connection);
	if (!is_relaying(connection))
		return;
	stream_finish(&connection->to_server);
	stream_finish(&connection->to_client);

	if (proxy->stop_ms && from_sandbox->delivered != delivered_before)
		proxy->stop_ms = proxy->loop.now_ms + STOP_TIMEOUT_MS;
	connection->aborted = connection->client.broken || connection->server.broken;
	if (proxy->stop_ms ? from_sandbox->done
			   : connection->to_server.done && connection->to_client.done)
		connection_enter(connection, STATE_CLOSE, CLOSE_TIMEOUT_MS);
	else if (connection_is_late(connection))
		connection_refuse(connection, 400, "the request came too slowly");
	else if (more)
		loop_again(&proxy->loop, connection->client.fd);
}

/*
 * A reset throws away whatever the socket has not yet sent, and closing a socket with unread bytes
 * causes one too. So unless both streams ended cleanly, we wait for the written bytes to leave.
 */
void relay_close(struct connection *connection)
{
	const bool clean =
		connection->to_server.ended && connection->to_client.ended && !connection->aborted;
	bool more = stream_discard(&connection->to_server);
	more |= stream_discard(&connection->to_client);
	const bool reading_reply = connection->owes_reply && !connection->to_server.ended;
	if (clean || connection_is_late(connection) ||
	    (!reading_reply && !peer_has_unsent(&connection->client) &&
	     !peer_has_unsent(&connection->server)))
		connection->state = STATE_ENDED;
	else
		connection->wake_ms = connection->proxy->loop.now_ms + (more ? 1 : CLOSE_POLL_MS);
}
