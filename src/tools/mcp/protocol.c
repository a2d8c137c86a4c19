#include "tools/mcp/protocol.h"

#include "base/cleanup.h"
#include "base/text.h"

enum {
	PARSE_ERROR = -32700,
	INVALID_REQUEST = -32600,
	METHOD_NOT_FOUND = -32601,
	INVALID_PARAMS = -32602,
	UNSUPPORTED_VERSION = -32022,
};

enum {
	CACHE_MS = 60 * 60 * 1000 /* the tools change only when cordon is upgraded */
};

#define META_KEY(name) "io.modelcontextprotocol/" name

/* This revision has no handshake. Each request names it, and is answered by itself. */
static const char stateless_version[] = "2026-07-28";
/* The latest first. For a server that has only tools, they differ in nothing but batches. */
static const char *const handshake_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26",
						  "2024-11-05" };

/* Takes over the reference to value. */
static void add_reply(json_t *id, const char *key, json_t *value, struct buf *reply)
{
	auto_json json_t *message =
		json_pack("{s:s, s:O?, s:o}", "jsonrpc", "2.0", "id", id, key, value);
	json_add_line(reply, message, JSON_COMPACT);
}

static void add_error(json_t *id, int code, const char *text, struct buf *reply)
{
	add_reply(id, "error", json_pack("{s:i, s:o}", "code", code, "message", json_text(text)),
		  reply);
}

static json_t *server_info(void)
{
	return json_pack("{s:s, s:s}", "name", "cordon", "version", CORDON_VERSION);
}

/* Takes over the reference to result. */
static void add_result(const struct mcp_request *request, json_t *result, struct buf *reply)
{
	if (request->stateless) {
		json_object_set_new(result, "resultType", json_string("complete"));
		json_object_set_new(result, "_meta",
				    json_pack("{s:o}", META_KEY("serverInfo"), server_info()));
	}
	add_reply(request->id, "result", result, reply);
}

/* The same for a result that is alike for every user and project. */
static void add_constant(const struct mcp_request *request, json_t *result, struct buf *reply)
{
	if (request->stateless) {
		json_object_set_new(result, "ttlMs", json_integer(CACHE_MS));
		json_object_set_new(result, "cacheScope", json_string("public"));
	}
	add_result(request, result, reply);
}

static json_t *text_block(const struct buf *text)
{
	return json_pack("{s:s, s:o}", "type", "text", "text", json_text_n(text->data, text->len));
}

void protocol_result(const struct mcp_request *request, bool failed, const struct buf *text,
		     const struct buf *remarks, struct buf *reply)
{
	json_t *content = json_pack("[o]", text_block(text));
	if (remarks && remarks->len)
		json_array_append_new(content, text_block(remarks));
	add_result(request, json_pack("{s:o, s:b}", "content", content, "isError", failed), reply);
}

static bool has_handshake(const char *version)
{
	for (size_t i = 0; version && i < ARRAY_LEN(handshake_versions); i++)
		if (str_equal(version, handshake_versions[i]))
			return true;
	return false;
}

static json_t *supported_versions(void)
{
	json_t *list = json_pack("[s]", stateless_version);
	for (size_t i = 0; i < ARRAY_LEN(handshake_versions); i++)
		json_array_append_new(list, json_string(handshake_versions[i]));
	return list;
}

static json_t *initialize_result(const json_t *params)
{
	const char *wanted = json_get_text(params, "protocolVersion");
	return json_pack("{s:s, s:{s:{}}, s:o}", "protocolVersion",
			 has_handshake(wanted) ? wanted : handshake_versions[0], "capabilities",
			 "tools", "serverInfo", server_info());
}

static json_t *discover_result(void)
{
	return json_pack("{s:o, s:{s:{}}}", "supportedVersions", supported_versions(),
			 "capabilities", "tools");
}

static void refuse_version(json_t *id, const char *version, struct buf *reply)
{
	add_reply(id, "error",
		  json_pack("{s:i, s:s, s:{s:o, s:o}}", "code", UNSUPPORTED_VERSION, "message",
			    "cordon does not serve this protocol version", "data", "supported",
			    supported_versions(), "requested", json_text(version)),
		  reply);
}

/* A request that names no revision has an older one. Returns false once it has refused it. */
static bool read_revision(struct mcp_request *request, const char *method, const json_t *params,
			  struct buf *reply)
{
	const json_t *meta = json_object_get(params, "_meta");
	const char *version = json_get_text(meta, META_KEY("protocolVersion"));
	request->stateless =
		str_equal(method, "server/discover") ||
		(json_object_get(meta, META_KEY("protocolVersion")) && !has_handshake(version));
	if (!request->stateless)
		return true;
	if (version && !str_equal(version, stateless_version) && !has_handshake(version)) {
		refuse_version(request->id, version, reply);
		return false;
	}
	if (!version || !json_is_object(json_object_get(meta, META_KEY("clientCapabilities")))) {
		add_error(request->id, INVALID_PARAMS,
			  "\"_meta\" must give the protocol version and the client's capabilities",
			  reply);
		return false;
	}
	return true;
}

/* Wrong arguments are the tool's failure, not the protocol's, so that the model gets to see why. */
static void read_call(struct mcp_request *request, const json_t *params, struct buf *reply)
{
	const char *name = json_get_text(params, "name");
	const json_t *arguments = json_object_get(params, "arguments");
	request->arguments = json_is_null(arguments) ? NULL : arguments;
	if (!name || (request->arguments && !json_is_object(arguments))) {
		add_error(request->id, INVALID_PARAMS,
			  "tools/call takes a \"name\" and an object of \"arguments\"", reply);
		return;
	}
	struct error err;
	const int r = tools_parse(name, request->arguments, &request->call, &err);
	if (r == 0) {
		request->kind = REQUEST_CALL;
	} else if (r == -ENOENT) {
		add_error(request->id, INVALID_PARAMS, err.text, reply);
	} else {
		auto_buf struct buf text = { 0 };
		buf_format(&text, "cordon: %s", err.text);
		protocol_result(request, true, &text, NULL, reply);
	}
}

static void read_method(struct mcp_request *request, const char *method, struct buf *reply)
{
	const json_t *params = json_object_get(request->message, "params");
	if (!request->id) {
		request->id = json_object_get(params, "requestId");
		if (request->id && str_equal(method, "notifications/cancelled"))
			request->kind = REQUEST_CANCEL;
	} else if (str_equal(method, "initialize")) {
		add_result(request, initialize_result(params), reply);
	} else if (!read_revision(request, method, params, reply)) {
		return;
	} else if (str_equal(method, "server/discover")) {
		add_constant(request, discover_result(), reply);
	} else if (str_equal(method, "ping") && !request->stateless) {
		add_result(request, json_object(), reply);
	} else if (str_equal(method, "tools/list")) {
		add_constant(request, json_pack("{s:o}", "tools", tools_list()), reply);
	} else if (str_equal(method, "tools/call")) {
		read_call(request, params, reply);
	} else {
		add_error(request->id, METHOD_NOT_FOUND, "cordon serves only tools", reply);
	}
}

static void read_message(struct mcp_request *request, struct buf *reply)
{
	const json_t *message = request->message;
	const char *version = json_get_text(message, "jsonrpc");
	const char *method = json_get_text(message, "method");
	json_t *id = json_object_get(message, "id");
	request->id = json_is_string(id) || json_is_number(id) ? id : NULL;
	/* An error for an error could go back and forth for ever. */
	if (!method && (json_object_get(message, "result") || json_object_get(message, "error")))
		return;
	if (json_is_array(message))
		add_error(NULL, INVALID_REQUEST,
			  "send each request on its own line, not in a batch", reply);
	else if (!version || !str_equal(version, "2.0") || !method || id != request->id)
		add_error(request->id, INVALID_REQUEST,
			  "a request has \"jsonrpc\": \"2.0\", a \"method\" and an \"id\"", reply);
	else
		read_method(request, method, reply);
}

static json_t *id_in(const char *before, const char *text, size_t len, const char *after)
{
	auto_free char *object = str_format("%s%.*s%s", before, (int)len, text, after);
	auto_json json_t *members = json_loads(object, 0, NULL);
	json_t *id = json_object_get(members, "id");
	return json_is_string(id) || json_is_number(id) ? json_incref(id) : NULL;
}

/*
 * A client would wait for ever if the error for an unreadable message lacked its id. Clients put
 * the id before or after the parameters, so we cut each end of the line at a comma and parse that.
 */
static json_t *recover_id(const char *line, size_t len)
{
	json_t *id = NULL;
	for (size_t at = 0; !id && at < len && at < ID_SEARCH_LEN; at++) {
		if (line[at] == ',')
			id = id_in("", line, at, "}");
		if (!id && line[len - at - 1] == ',')
			id = id_in("{", line + len - at, at, "");
	}
	return id;
}

static void refuse_line(const char *line, size_t len, int code, const char *text, struct buf *reply)
{
	auto_json json_t *id = recover_id(line, len);
	add_error(id, code, text, reply);
}

struct mcp_request protocol_read(const char *line, size_t len, bool cut, struct buf *reply)
{
	struct mcp_request request = { .kind = REQUEST_DONE };
	while (len && line[len - 1] && strchr(" \t\r\n", line[len - 1]))
		len--;
	if (cut) {
		auto_free char *text =
			str_format("a request may have %d MiB at most", REQUEST_MAX_LEN >> 20);
		refuse_line(line, len, INVALID_REQUEST, text, reply);
	} else if (len) {
		json_error_t why;
		request.message = json_loadb(
			line, len, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &why);
		if (request.message)
			read_message(&request, reply);
		else
			refuse_line(line, len, PARSE_ERROR, why.text, reply);
	}
	return request;
}

void request_free(struct mcp_request *request)
{
	json_decref(request->message);
	*request = (struct mcp_request){ .kind = REQUEST_DONE };
}
