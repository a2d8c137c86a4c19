#include "launcher/log/ssh_alias.h"

#include <strings.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/ssh_config.h"

enum {
	MAX_CONFIG_LEN = 1 << 20,
	MAX_DEPTH = 8,
	MAX_FILES = 256,
	SSH_PORT = 22,
};

/* As for ssh, the first value of each setting counts. */
struct alias_search {
	const struct policy *policy;
	const char *dir; /* ~/.ssh */
	const char *alias;
	char *name;
	char *port;
	size_t files;
};

/* A pattern is no alias: "Host *" would make one of every name. */
static bool names_alias(const struct strv *words, const char *alias)
{
	for (size_t i = 1; i < words->len; i++)
		if (strcasecmp(words->items[i], alias) == 0)
			return true;
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static void search_file(struct alias_search *search, const char *path, int depth)
{
	auto_buf struct buf text = { 0 };
	auto_strv struct strv lines = { 0 };
	if (depth < MAX_DEPTH && search->files++ < MAX_FILES &&
	    file_read(AT_FDCWD, path, MAX_CONFIG_LEN, &text) == 0)
		strv_split(&lines, buf_str(&text), '\n');
	bool applies = false;
	vec_foreach(line, &lines) {
		auto_strv struct strv included = { 0 };
		ssh_config_includes(search->policy, *line, search->dir, &included);
		vec_foreach(inner, &included)
			search_file(search, *inner, depth + 1);
		for (char *at = *line; (at = strpbrk(at, "\t\r=\""));)
			*at = ' ';
		auto_strv struct strv words = { 0 };
		strv_split(&words, *line, ' ');
		const char *key = words.len < 2 ? "" : words.items[0];
		if (strcasecmp(key, "Host") == 0 || strcasecmp(key, "Match") == 0)
			applies =
				strcasecmp(key, "Host") == 0 && names_alias(&words, search->alias);
		else if (applies && !search->name && strcasecmp(key, "HostName") == 0)
			search->name = str_copy(words.items[1]);
		else if (applies && !search->port && strcasecmp(key, "Port") == 0)
			search->port = str_copy(words.items[1]);
	}
}

bool ssh_alias_find(const struct policy *policy, const char *name, struct host *host)
{
	auto_free char *dir = path_join(policy->places.home, ".ssh");
	auto_free char *path = path_join(dir, "config");
	const struct path_query query = { .access = ACCESS_READ, .path = path };
	struct alias_search search = { policy, dir, .alias = name };
	/* A person who has denied the file does not want a note to quote it. */
	if (policy_decide_path(policy, &query).cause == CAUSE_MASKED)
		search_file(&search, path, 0);
	auto_free char *real_name = search.name;
	auto_free char *port = search.port;
	if (!real_name || host_parse(real_name, strlen(real_name), 0, host) < 0)
		return false;
	host->port = SSH_PORT;
	return !port || host_parse_ports(port, host) == 0;
}
