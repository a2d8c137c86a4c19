/* A client's stream: each line is a call, or gets at most one reply, which is a line of JSON. */
#include <string.h>

#include "base/cleanup.h"
#include "fuzz.h"
#include "tools/mcp/lines.h"
#include "tools/mcp/protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_lines struct lines lines = { .max_len = 400, .ends_len = 64, .ended = true };
	buf_add(&lines.block, data, size);
	while (lines_take(&lines)) {
		auto_buf struct buf reply = { 0 };
		struct mcp_request request =
			protocol_read(lines.line.data, lines.line.len, lines.cut, &reply);
		if (request.kind == REQUEST_CALL)
			protocol_result(&request, false, &lines.line, NULL, &reply);
		auto_json json_t *parsed =
			json_loadb(buf_str(&reply), reply.len, JSON_ALLOW_NUL, NULL);
		if (reply.len &&
		    (!parsed || strchr(reply.data, '\n') != reply.data + reply.len - 1))
			abort();
		request_free(&request);
	}
	return 0;
}
