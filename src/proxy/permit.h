/* Applies decide_host() to a connection: lets it go on, asks a person, or reports a denial. */
#pragma once

#include "proxy/connection.h"

/* The step of STATE_DECIDE. */
void permit_host(struct connection *connection);
/* Whether the claimed host is allowed. If not, the connection is refused or awaits an answer. */
bool permit_claim(struct connection *connection);
/* Takes the answer to the connection's question. */
void permit_answer(struct connection *connection, bool yes);
/* Whether the connection is still allowed after the policy has changed. If not, it is refused. */
bool permit_review(struct connection *connection);
/* Reports a denial and refuses the connection. reason replaces the decision's, unless NULL. */
void permit_deny(struct connection *connection, const struct host_decision *decided,
		 const char *reason);
/* Whether the host may be reached at this address. An answer about localhost covers its own. */
bool permit_address(const struct connection *connection, struct classified_address address);
/* The connection carries ssh. Returns whether it may go on; otherwise it has been refused. */
bool permit_ssh(struct connection *connection);
