/* Parses and formats MCP's JSON-RPC messages, one to a line. Does no I/O. */
#pragma once

#include "tools/mcp/tools.h"

enum {
	ID_SEARCH_LEN = 256 /* how far from either end of an unreadable line its id is looked for */
};

enum request_kind {
	REQUEST_DONE, /* answered, or in need of no answer */
	REQUEST_CALL,
	REQUEST_CANCEL, /* id is that of the call to give up */
};

/* Every pointer here points into the message. */
struct mcp_request {
	enum request_kind kind;
	json_t *message;
	json_t *id;
	bool stateless; /* it names its own revision, as all requests do from 2026-07-28 on */
	const json_t *arguments; /* or NULL */
	struct tool_call call;
};

/* Appends the reply, if one can be given at once. cut: the line has lost its middle. */
struct mcp_request protocol_read(const char *line, size_t len, bool cut, struct buf *reply);
void request_free(struct mcp_request *request);

/* Appends the reply to a call. remarks, which may be NULL, become a second block of text. */
void protocol_result(const struct mcp_request *request, bool failed, const struct buf *text,
		     const struct buf *remarks, struct buf *reply);
