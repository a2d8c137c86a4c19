#include "proxy/connection.h"

#include "base/cleanup.h"

enum {
	REPLY_LINGER_MS = 1000
};

struct connection *connection_new(struct proxy *proxy, int client_fd)
{
	struct connection *connection = mem_zeroed(1, sizeof(*connection));
	struct peer *client = &connection->client;
	struct peer *server = &connection->server;
	connection->proxy = proxy;
	*client = (struct peer){ .fd = client_fd, .readable = true, .writable = true };
	server->fd = -1;
	connection->to_server = (struct stream){ .from = client, .to = server };
	connection->to_client = (struct stream){ .from = server, .to = client };
	LIST_INSERT_HEAD(&proxy->connections, connection, link);
	proxy->connection_count++;
	return connection;
}

static void close_peer(struct connection *connection, struct peer *peer)
{
	const struct linger reset = { .l_onoff = 1 };
	if (connection->aborted && peer->fd >= 0)
		(void)setsockopt(peer->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	if (connection->handover_id)
		(void)shutdown(peer->fd, SHUT_RDWR);
	loop_close(&connection->proxy->loop, &peer->fd);
}

void connection_free(struct connection *connection)
{
	struct proxy *proxy = connection->proxy;
	if (connection->connected && connection->kind != CONNECTION_PUBLISHED)
		event_queue_add(&proxy->events,
				&(struct event){ .kind = EVENT_CONNECT,
						 .op = "connect",
						 .target = connection->host.name,
						 .port = connection->host.port,
						 .sent = connection->to_server.delivered,
						 .received = connection->to_client.delivered });
	close_peer(connection, &connection->client);
	close_peer(connection, &connection->server);
	dial_free(connection->dial);
	stream_free(&connection->to_server, &proxy->pipes);
	stream_free(&connection->to_client, &proxy->pipes);
	free(connection->credentials);
	LIST_REMOVE(connection, link);
	proxy->connection_count--;
	free(connection);
}

void connection_enter(struct connection *connection, enum connection_state state,
		      int64_t timeout_ms)
{
	connection->state = state;
	connection->deadline_ms = timeout_ms ? connection->proxy->loop.now_ms + timeout_ms : 0;
}

int64_t connection_deadline(const struct connection *connection)
{
	return loop_earlier(connection->deadline_ms, connection->proxy->stop_ms);
}

bool connection_is_late(const struct connection *connection)
{
	const int64_t deadline_ms = connection_deadline(connection);
	return deadline_ms && connection->proxy->loop.now_ms >= deadline_ms;
}

void connection_reset(struct connection *connection)
{
	connection->question = 0;
	connection->aborted = true;
	connection->state = STATE_ENDED;
}

void connection_refuse(struct connection *connection, unsigned int status, const char *reason)
{
	if (!connection->owes_reply) {
		connection_reset(connection);
		return;
	}
	auto_buf struct buf reply = { 0 };
	http_write_refusal(status, reason, &reply);
	(void)send(connection->client.fd, reply.data, reply.len, MSG_NOSIGNAL);
	(void)shutdown(connection->client.fd, SHUT_WR);
	dial_free(ptr_take(connection->dial));
	connection->question = 0;
	connection_enter(connection, STATE_CLOSE, REPLY_LINGER_MS);
}

void connection_fail(struct connection *connection, unsigned int status, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = str_vformat(format, args);
	va_end(args);
	event_queue_note(&connection->proxy->events, "%s", text);
	connection_refuse(connection, status, text);
}
