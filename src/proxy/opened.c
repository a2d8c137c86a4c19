#include "proxy/opened.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"

enum {
	RETRY_MS = 5
};

void opened_hand_over(struct connection *connection)
{
	struct proxy *proxy = connection->proxy;
	const struct handover head = { .id = ++proxy->last_handover, .host = connection->host };
	const struct buf *early = &connection->to_server.unparsed;
	auto_buf struct buf message = { 0 };
	buf_add(&message, &head, sizeof(head));
	buf_add(&message, early->data, early->len);
	const int fds[HANDOVER_FD_COUNT] = { [HANDOVER_CLIENT_FD] = connection->client.fd,
					     [HANDOVER_SERVER_FD] = connection->server.fd };
	const int r = message_send_with(proxy->gateway_fd, message.data, message.len, fds,
					ARRAY_LEN(fds), MSG_DONTWAIT);
	if (r == -EAGAIN && !connection_is_late(connection)) {
		connection->wake_ms = proxy->loop.now_ms + RETRY_MS;
		return;
	}
	if (r < 0) {
		connection_fail(connection, 502, "cannot read the requests to %s: %s",
				connection->host.name, strerror(-r));
		return;
	}
	connection->handover_id = head.id;
	connection->owes_reply = false;
	stream_drop(&connection->to_server, early->len);
	loop_forget(&proxy->loop, connection->client.fd);
	loop_forget(&proxy->loop, connection->server.fd);
	connection_enter(connection, STATE_OPENED, 0);
}

/* Only the end of the command sets a deadline here. */
void opened_wait(struct connection *connection)
{
	if (connection_is_late(connection))
		connection_reset(connection);
}

void opened_announce_stop(const struct proxy *proxy)
{
	const struct handover notice = { .id = HANDOVER_STOPPING };
	if (proxy->gateway_fd >= 0)
		(void)message_send_with(proxy->gateway_fd, &notice, sizeof(notice), NULL, 0,
					MSG_DONTWAIT);
}

void opened_take_back(struct connection *connection, const struct handback *back)
{
	connection->handover_id = 0;
	connection->to_server.delivered = back->sent;
	connection->to_client.delivered = back->received;
	connection->client.readable = connection->server.readable = true;
	connection_enter(connection, STATE_CLOSE, CLOSE_TIMEOUT_MS);
}
