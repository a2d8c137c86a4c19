/* Writes the head that the server is sent, with real values in place of placeholders. */
#pragma once

#include "gateway/exchange.h"
#include "gateway/head.h"

/* Returns 0, -EAGAIN while a value is being fetched, or -ENOKEY with a message. */
int rewrite_head(const struct head *head, struct exchange *exchange, struct buf *out,
		 struct error *err);
