#include "gateway/java_store.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/reader.h"
#include "gateway/openssl.h"

#define MAGIC_AND_VERSION 0xfeedfeed00000002U

enum {
	TRUSTED_CERTIFICATE = 2
};

static void skip_counted(struct reader *reader, size_t width)
{
	(void)reader_bytes(reader, reader_number(reader, width));
}

/* It stops at an entry of another kind, which would be a private key. */
void java_store_merge(struct java_store *store, const struct buf *other)
{
	struct reader reader = reader_of(buf_str(other), other->len);
	if (reader_number(&reader, sizeof(uint64_t)) != MAGIC_AND_VERSION)
		return;
	for (uint32_t left = reader_u32(&reader); left; left--) {
		const struct reader entry = reader;
		if (reader_u32(&reader) != TRUSTED_CERTIFICATE)
			return;
		skip_counted(&reader, sizeof(uint16_t));
		(void)reader_bytes(&reader, sizeof(uint64_t));
		skip_counted(&reader, sizeof(uint16_t));
		skip_counted(&reader, sizeof(uint32_t));
		if (reader.failed)
			return;
		buf_add(&store->entries, entry.at, entry.left - reader.left);
		store->count++;
	}
}

static void add_counted(struct buf *out, const char *data, size_t len, size_t width)
{
	buf_add_number(out, len, width);
	buf_add(out, data, len);
}

/* An entry is its kind, an alias, a date, the certificate's type and the certificate. */
void java_store_add(struct java_store *store, const struct buf *der)
{
	auto_free char *alias = str_format("cordon-%u", store->count++);
	buf_add_number(&store->entries, TRUSTED_CERTIFICATE, sizeof(uint32_t));
	add_counted(&store->entries, alias, strlen(alias), sizeof(uint16_t));
	buf_add_number(&store->entries, 0, sizeof(uint64_t));
	add_counted(&store->entries, "X.509", strlen("X.509"), sizeof(uint16_t));
	add_counted(&store->entries, der->data, der->len, sizeof(uint32_t));
}

/* The checksum starts with the store's password in UTF-16, and a phrase that the format fixes. */
void java_store_write(const struct java_store *store, struct buf *out)
{
	auto_buf struct buf summed = { 0 };
	for (const char *at = "changeit"; *at; at++)
		buf_add_number(&summed, (uint8_t)*at, sizeof(uint16_t));
	buf_add_str(&summed, "Mighty Aphrodite");
	const size_t start = summed.len;
	buf_add_number(&summed, MAGIC_AND_VERSION, sizeof(uint64_t));
	buf_add_number(&summed, store->count, sizeof(uint32_t));
	buf_add(&summed, store->entries.data, store->entries.len);
	uint8_t digest[SHA_DIGEST_LENGTH] = { 0 };
	openssl.SHA1((const uint8_t *)summed.data, summed.len, digest);
	buf_add(out, summed.data + start, summed.len - start);
	buf_add(out, digest, sizeof(digest));
}
