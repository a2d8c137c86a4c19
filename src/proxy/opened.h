/* The proxy's side of a connection that the gateway carries; see handover.h. */
#pragma once

#include "proxy/connection.h"
#include "proxy/handover.h"

/* The steps of STATE_HAND_OVER and STATE_OPENED. */
void opened_hand_over(struct connection *connection);
void opened_wait(struct connection *connection);
/* Tells the gateway, if there is one, that the command has ended. */
void opened_announce_stop(const struct proxy *proxy);
/* The gateway is done with the connection. */
void opened_take_back(struct connection *connection, const struct handback *back);
