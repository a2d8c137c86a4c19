/* Bytes read as the commands of a push, plainly and from the chunks of a body. */
#include <stdlib.h>

#include "base/text.h"
#include "fuzz.h"
#include "gateway/push.h"
#include "proxy/http.h"

/* A name that is admitted cannot end its line, and a refusal is a whole list of packets. */
static void check(const char *data, size_t len)
{
	auto_push struct push push = { 0 };
	if (push_parse(data, len, &push) < 0)
		return;
	auto_strv struct strv reasons = { 0 };
	vec_foreach(update, &push.updates) {
		if (!str_after(update->ref, "refs/") || strpbrk(update->ref, " \r\n") ||
		    strstr(update->ref, ".."))
			abort();
		strv_add(&reasons, "denied");
	}
	auto_buf struct buf report = { 0 };
	push_write_refusal(&push, &reasons, &report);
	if (!str_ends_with(report.data, "0000"))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check((const char *)data, size);
	struct http_body body = { .state = BODY_CHUNK_START };
	auto_buf struct buf content = { 0 };
	if (http_body_decode(&body, data, size, &content) >= 0)
		check(buf_str(&content), content.len);
	return 0;
}
