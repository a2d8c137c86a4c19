#include "proxy/event_queue.h"

#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "proxy/loop.h"

enum {
	BATCH_LEN = 15 * 1024, /* one more event of any length still fits a message */
	MAX_MESSAGES = 64,
	/* Waking the launcher for each record would slow the next connection, so they wait. */
	RECORD_DELAY_MS = 50,
};

bool event_queue_is_full(const struct event_queue *queue)
{
	return queue->messages.len >= MAX_MESSAGES;
}

void event_queue_add(struct event_queue *queue, const struct event *event)
{
	/* Records and questions are never dropped. The limit on connections bounds them. */
	if (event_queue_is_full(queue) && event->kind != EVENT_CONNECT &&
	    event->kind != EVENT_REQUEST && event->kind != EVENT_QUESTION) {
		queue->dropped++;
		return;
	}
	const size_t len = queue->messages.len;
	if (!len || queue->messages.items[len - 1].len >= BATCH_LEN)
		vec_push(&queue->messages, (struct buf){ 0 });
	event_pack(&queue->messages.items[queue->messages.len - 1], event);
	const int64_t delay_ms = event->kind == EVENT_CONNECT ? RECORD_DELAY_MS : 0;
	queue->due_ms = loop_earlier(queue->due_ms, clock_now_ms() + delay_ms);
}

void event_queue_note(struct event_queue *queue, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = str_vformat(format, args);
	va_end(args);
	event_queue_add(queue, &(struct event){ .kind = EVENT_NOTE, .reason = text });
}

char *event_queue_decision(struct event_queue *queue, const struct policy *policy,
			   const struct host_decision *decided, struct event event)
{
	const struct host *host = &decided->host;
	const struct rule *rule = decided->decision.rule;
	auto_free char *origin = rule ? rule_origin(policy, rule) : NULL;
	auto_free char *reason = host_decision_reason(policy, decided);
	auto_free char *remedy = host_decision_remedy(policy, decided);
	event.op = "connect";
	event.target = host->name;
	event.port = host->port;
	event.flags |= EVENT_URGENT;
	event.rule = origin;
	event.reason = event.reason ? event.reason : reason;
	event.remedy = remedy;
	event_queue_add(queue, &event);
	return str_format("denied connect %s (%s)%s%s", host_format(host->name, host->port).text,
			  event.reason, remedy ? "; to allow: " : "", remedy ? remedy : "");
}

static void send_messages(struct event_queue *queue)
{
	struct buf *messages = queue->messages.items;
	size_t sent = 0;
	for (; sent < queue->messages.len; sent++) {
		if (send(queue->fd, messages[sent].data, messages[sent].len,
			 MSG_DONTWAIT | MSG_NOSIGNAL) < 0 &&
		    errno == EAGAIN)
			break;
		buf_free(&messages[sent]);
	}
	queue->messages.len -= sent;
	if (sent)
		memmove(messages, messages + sent, queue->messages.len * sizeof(*messages));
}

bool event_queue_flush(struct event_queue *queue)
{
	send_messages(queue);
	if (queue->dropped && !queue->messages.len) {
		event_queue_note(queue, "%" PRIu64 " network denials came too fast to be recorded",
				 queue->dropped);
		queue->dropped = 0;
		send_messages(queue);
	}
	queue->due_ms = 0;
	return !queue->messages.len;
}
