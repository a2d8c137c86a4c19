/* Accepts connections, and runs their steps when a socket, a timer or an answer calls for it. */
#pragma once

#include "proxy/connection.h"
#include "proxy/handover.h"

void connections_accept(struct proxy *proxy, int listener_fd, bool published);
/* Handles an event on one of a connection's sockets. The connection may be freed. */
void connections_notice(struct connection *connection, int fd, uint32_t events);
/* Runs the connections whose timer has expired. */
void connections_run_timers(struct proxy *proxy);
/* Runs the connections that are in a range of states. */
void connections_run(struct proxy *proxy, enum connection_state first, enum connection_state last);
/* Delivers the answer to a question. ANSWER_ASK_AGAIN makes every open question be asked again. */
void connections_answer(struct proxy *proxy, uint32_t question, bool yes);
/* Ends the connections that the current policy does not allow. */
void connections_review(struct proxy *proxy);
void connections_take_back(struct proxy *proxy, const struct handback *back);
