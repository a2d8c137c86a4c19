/* Moves an exchange through its phases, and its bytes between the two sides. */
#pragma once

#include "gateway/exchange.h"

/* Works until the exchange must wait, and frees it if it has ended. */
void traffic_advance(struct exchange *exchange);
