#include "launcher/profile/request_rules.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "proxy/request_path.h"

static int refuse_form(const struct rule *rule, struct error *err)
{
	if (rule->key == KEY_REQUEST_PUSH)
		return error_set(
			err, -EINVAL,
			"expected HOST/REPOSITORY and then branches, such as git.example.com/me/app agent/*");
	return error_set(err, -EINVAL,
			 "expected METHODS HOST/PATH, such as GET|HEAD example.com/**");
}

static int check_methods(const char *methods, struct error *err)
{
	if (str_equal(methods, "*") ||
	    (!methods[strspn(methods, HTTP_METHOD_LETTERS "|")] && methods[strspn(methods, "|")]))
		return 0;
	return error_set(
		err, -EINVAL,
		"write methods in capitals and join them with |, as in GET|HEAD, or write *");
}

/* "**" within a segment would silently act as "*". */
static int check_wildcards(const char *pattern, struct error *err)
{
	for (const char *at = pattern; (at = strstr(at, "**")); at += 2)
		if ((at > pattern && at[-1] != '/') || (at[2] && at[2] != '/'))
			return error_set(err, -EINVAL,
					 "** stands alone between slashes, as in a/**");
	return 0;
}

static int parse_place(const char *place, struct host *host, struct error *err)
{
	const char *scheme_end = strstr(place, "://");
	if (scheme_end)
		return error_set(err, -EINVAL, "leave out the scheme: %.200s", scheme_end + 3);
	const char *path = place + strcspn(place, "/");
	if (host_parse(place, (size_t)(path - place), HOST_AS_IN_RULE, host) < 0)
		return error_set(
			err, -EINVAL,
			"expected NAME, *.NAME or an address, with or without :PORT, before the path");
	if (!*path)
		return error_set(err, -EINVAL,
				 "a path must follow the host; for all, write %.200s/**", place);
	if (strpbrk(path, "?#"))
		return error_set(err, -EINVAL, "a rule judges the path alone; leave out the query");
	auto_free char *normal = request_path_normalize(path, strlen(path));
	if (!normal)
		return error_set(err, -EINVAL, "no request can have this path; write %% as %%25");
	return check_wildcards(path, err);
}

int request_rule_parse(const struct rule *rule, struct host *host, struct error *err)
{
	auto_strv struct strv words = { 0 };
	strv_split(&words, rule->value, ' ');
	const bool is_push = rule->key == KEY_REQUEST_PUSH;
	if (words.len < 2 || (!is_push && words.len > 2) || strchr(rule->value, '\t'))
		return refuse_form(rule, err);
	int r = is_push ? 0 : check_methods(words.items[0], err);
	if (r == 0)
		r = parse_place(words.items[is_push ? 0 : 1], host, err);
	for (size_t i = 1; is_push && r == 0 && i < words.len; i++)
		r = strpbrk(words.items[i], "|?[:\\~^")
			    ? error_set(
				      err, -EINVAL,
				      "part branches by spaces; their only wildcards are * and **")
			    : check_wildcards(words.items[i], err);
	return r;
}
