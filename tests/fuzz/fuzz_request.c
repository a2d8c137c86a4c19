/* Bytes read as the gateway reads a request's head, and as a response with its body. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "fuzz.h"
#include "gateway/head.h"
#include "proxy/request_path.h"
#include "spec/index.h"

static const struct host site = { .name = "site.test", .port = 443 };

static const struct policy *policy_for_site(void)
{
	static struct policy policy;
	static struct rule rules[] = {
		{ .key = KEY_REQUEST_ALLOW, .value = (char *)"GET|POST site.test/open/**" },
		{ .key = KEY_REQUEST_DENY, .value = (char *)"* site.test/**/sec*t/**" },
		{ .key = KEY_REQUEST_PUSH, .value = (char *)"site.test/open/app agent/*" },
	};
	for (size_t i = 0; i < ARRAY_LEN(rules) && !rules[i].host; i++) {
		rules[i].host = &site;
		rules[i].file = (char *)"fuzz.ini";
		policy_insert_rule(&policy, &rules[i]);
	}
	return &policy;
}

/* What is forwarded has one spelling, lies where the rules say, and cannot climb out of there. */
static void check_admitted(const struct head *head)
{
	auto_free char *again = request_path_normalize(head->path, strlen(head->path));
	auto_free char *decoded = text_decode_percents(head->path);
	auto_free char *closed = str_format("%s/", decoded);
	if (!again || !str_equal(again, head->path) || strstr(closed, "/../") ||
	    !str_after(closed + strspn(closed, "/"), "open/") || strcasestr(closed, "/secret/") ||
	    strpbrk(head->query, " \r\n") || head->parsed.body.state == BODY_AMBIGUOUS)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_head struct head head = { 0 };
	if (http_parse_request(data, size, &head.parsed) == 0) {
		auto_request_decision struct request_decision decision =
			head_judge(&head, policy_for_site(), &site);
		if (decision.allowed)
			check_admitted(&head);
		else if (!decision.target || !decision.reason)
			abort();
	}

	struct http_response response;
	if (http_parse_response(data, size, &response) == 0) {
		struct http_body body = http_response_body(&response, false);
		const size_t left = size - response.len;
		if (http_body_advance(&body, data + response.len, left) > (ssize_t)left)
			abort();
	}
	return 0;
}
