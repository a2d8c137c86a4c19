/*
 * The server gets a head that is written afresh from what was judged. A real value goes only into
 * the headers that its credential names: from a URL or a body, a command could have the host store
 * it, and then read it back.
 */
#include "gateway/rewrite.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "spec/credential.h"

#define BASIC "Basic "

static bool takes_header(const struct policy *policy, const char *credential, struct http_span name)
{
	credential_foreach(rule, policy, KEY_CREDENTIAL_HEADER, credential)
		if (span_is(name, rule->value))
			return true;
	return span_is(name, "Authorization");
}

/* The user and password of Basic authentication, to free; or NULL. */
static char *decode_basic(const char *value)
{
	if (!span_begins((struct http_span){ value, strlen(value) }, BASIC))
		return NULL;
	value += strlen(BASIC);
	auto_free char *plain = mem_zeroed(strlen(value) + 1, 1);
	return openssl.EVP_DecodeBlock((uint8_t *)plain, (const uint8_t *)value,
				       (int)strlen(value)) > 0
		       ? ptr_take(plain)
		       : NULL;
}

static char *encode_basic(const char *plain)
{
	auto_free char *encoded = mem_zeroed(strlen(plain) * 2 + sizeof("===="), 1);
	openssl.EVP_EncodeBlock((uint8_t *)encoded, (const uint8_t *)plain, (int)strlen(plain));
	return str_format(BASIC "%s", encoded);
}

/*
 * Replaces the first copy of the placeholder in *value, if there is one. Returns as rewrite_head().
 */
static int fill_in(struct exchange *exchange, const struct rule *placeholder, char **value,
		   struct error *err)
{
	struct gateway *gateway = exchange->gateway;
	auto_free char *plain = strstr(*value, placeholder->value) ? NULL : decode_basic(*value);
	const char *text = plain ? plain : *value;
	const char *found = strstr(text, placeholder->value);
	if (!found)
		return 0;
	if (!exchange->server.tls) {
		event_queue_note(&gateway->events,
				 "the credential %s is not sent over plain HTTP; use https://%s",
				 placeholder->name, exchange->origin.host.name);
		return 0;
	}
	const struct secret *secret = secrets_get(&gateway->secrets, placeholder->value);
	if (!secret)
		return -EAGAIN;
	if (secret->outcome == SECRET_FAILED)
		return error_set(err, -ENOKEY, "the credential %s has no value: %s",
				 placeholder->name, secret->text);
	auto_free char *filled = str_format("%.*s%s%s", (int)(found - text), text, secret->text,
					    found + strlen(placeholder->value));
	free(*value);
	*value = plain ? encode_basic(filled) : ptr_take(filled);
	strv_add_unique(&exchange->request.credentials, placeholder->name);
	strv_add_unique(&exchange->request.placeholders, placeholder->value);
	return 0;
}

static int write_header(struct exchange *exchange, struct http_span name, struct http_span given,
			struct buf *out, struct error *err)
{
	const struct policy *policy = exchange->gateway->policy;
	auto_free char *value = str_copy_n(given.at, given.len);
	policy_foreach(rule, policy, KEY_PLACEHOLDER) {
		if (!takes_header(policy, rule->name, name) ||
		    !credential_is_for(policy, rule->name, &exchange->origin.host))
			continue;
		const int r = fill_in(exchange, rule, &value, err);
		if (r < 0)
			return r;
	}
	buf_format(out, "%.*s: %s\r\n", (int)name.len, name.at, value);
	return 0;
}

static bool is_left_out(const struct in_flight *request, struct http_span name)
{
	return span_is(name, "Host") || (request->continued && span_is(name, "Expect")) ||
	       http_is_hop_header(name);
}

int rewrite_head(const struct head *head, struct exchange *exchange, struct buf *out,
		 struct error *err)
{
	const struct http_request *parsed = &head->parsed;
	const struct host *host = &exchange->origin.host;
	const bool implied = host->port == (exchange->server.tls ? HTTPS_PORT : HTTP_PORT);
	buf_format(out, "%s %s%s HTTP/1.%d\r\nHost: %s\r\n", head->method, head->path, head->query,
		   span_is(parsed->version, "HTTP/1.1"),
		   host_format(*parsed->host.name ? parsed->host.name : host->name,
			       implied ? 0 : host->port)
			   .text);
	struct http_span rest = parsed->headers;
	for (struct http_span name, value; http_next_header(&rest, &name, &value);) {
		const int r = is_left_out(&exchange->request, name)
				      ? 0
				      : write_header(exchange, name, value, out, err);
		if (r < 0)
			return r;
	}
	buf_add_str(out, parsed->is_websocket ? "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
			 : head->closes	      ? "Connection: close\r\n\r\n"
					      : "\r\n");
	return 0;
}
