/* Writes a trust store in Java's JKS format, which every version of Java reads. */
#pragma once

#include "base/buf.h"

struct java_store {
	struct buf entries;
	uint32_t count;
};

/* Takes over the entries of another store, if that is in the same format. */
void java_store_merge(struct java_store *store, const struct buf *other);
void java_store_add(struct java_store *store, const struct buf *der);
void java_store_write(const struct java_store *store, struct buf *out);
