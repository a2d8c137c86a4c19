/* Judges a request, and forwards its head or refuses it. */
#pragma once

#include "gateway/exchange.h"

/*
 * The step of PHASE_REQUEST. It starts afresh from the client's bytes each time, until it has all
 * that a verdict needs, so the verdict is that of the policy in force when the request leaves.
 */
void admit_request(struct exchange *exchange);
