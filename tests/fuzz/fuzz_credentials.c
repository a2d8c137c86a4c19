/* Whatever the settings begin with, a token on a later line must not survive. */
#include <string.h>

#include "base/cleanup.h"
#include "fuzz.h"
#include "launcher/profile/load.h"
#include "launcher/secrets/credentials.h"
#include "launcher/secrets/dotenv.h"
#include "launcher/secrets/mixed.h"

#define CANARY "\x01\x02\x03"

static const struct policy *default_policy(void)
{
	static struct policy *policy;
	const struct policy_request request = {
		.cwd = "/",
		.environment = (char *const[]){ (char *)"HOME=/nonexistent", NULL },
		.managed_file = "/nonexistent/managed.ini",
	};
	struct error err;
	if (!policy && policy_load(&request, &policy, &err) < 0)
		abort();
	return policy;
}

/* The keys of a name-table are no secrets, so the token's key must stand in another section. */
static bool mentions_name_table(const char *text)
{
	policy_foreach(rule, default_policy(), KEY_NAME_TABLE)
		if (strcasestr(text, rule->value))
			return true;
	return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *start = str_copy_n((const char *)data, size);
	for (enum settings_format format = FORMAT_LINES; format <= FORMAT_XML; format++) {
		auto_buf struct buf alone = { 0 };
		credentials_remove(default_policy(), format, start, &alone);

		const char *token = format == FORMAT_XML ? "<a/><url>https://a:" CANARY "@b</url>"
							 : "_authToken=" CANARY;
		const bool needs_section = format != FORMAT_XML && mentions_name_table(start);
		auto_free char *text =
			str_format("%s\n\n%s%s\n", start, needs_section ? "[a]\n" : "", token);
		auto_buf struct buf out = { 0 };
		const bool found = credentials_remove(default_policy(), format, text, &out);
		if (!strchr(start, CANARY[0]) && (!found || strstr(buf_str(&out), CANARY)))
			abort();
	}
	auto_free char *kubeconfig = str_format("%s\nusers:\n- a: " CANARY "\n", start);
	auto_buf struct buf kept = { 0 };
	mixed_keep_settings(default_policy(), kubeconfig, &kept);
	auto_free char *dotenv = str_format("%s\nTOKEN=" CANARY "\n", start);
	dotenv_select(default_policy(), dotenv, &kept);
	if (!strchr(start, CANARY[0]) && strstr(buf_str(&kept), CANARY))
		abort();
	return 0;
}
