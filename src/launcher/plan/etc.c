/* Files of /etc that would not work inside as they are, and are served as copies. */
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/network/client_settings.h"
#include "launcher/plan/account.h"
#include "launcher/plan/ssh_config.h"
#include "launcher/plan/steps.h"

enum {
	MAX_FILE_LEN = 1 << 20,
	MAX_INCLUDE_DEPTH = 4,
};

/* If the path is a symlink, the text is served at its target. Under /run that need not exist. */
static void serve(struct plan *plan, const char *path, const struct buf *text)
{
	auto_resolved struct resolved found = path_resolve(path);
	if (found.type != S_IFREG && !path_below(found.path, "/run"))
		return;
	plan_keep_links(plan, &found);
	plan_serve(plan, found.path, text->data, text->len, NULL);
}

static void add_resolver(struct plan *plan)
{
	auto_buf struct buf resolv = { 0 };
	proxy_resolv_conf(&resolv);
	serve(plan, "/etc/resolv.conf", &resolv);

	struct utsname machine;
	auto_buf struct buf hosts = { 0 };
	proxy_hosts(plan->policy, uname(&machine) == 0 ? machine.nodename : "localhost", &hosts);
	serve(plan, "/etc/hosts", &hosts);

	auto_buf struct buf before = { 0 };
	auto_buf struct buf after = { 0 };
	if (file_read(AT_FDCWD, "/etc/nsswitch.conf", MAX_FILE_LEN, &before) == 0) {
		proxy_nsswitch(buf_str(&before), &after);
		if (!str_equal(buf_str(&before), buf_str(&after)))
			serve(plan, "/etc/nsswitch.conf", &after);
	}
	proxy_edit_environment(plan->policy, &plan->spec.environment);
}

/* Inside, root's files belong to "nobody", and ssh refuses to include such a file. */
static void add_ssh_config(struct plan *plan, const char *path, int depth)
{
	auto_buf struct buf text = { 0 };
	if (depth > MAX_INCLUDE_DEPTH || file_read(AT_FDCWD, path, MAX_FILE_LEN, &text) < 0)
		return;
	if (depth > 0)
		serve(plan, path, &text);
	auto_strv struct strv included = { 0 };
	ssh_config_includes(plan->policy, buf_str(&text), "/etc/ssh", &included);
	vec_foreach(file, &included)
		add_ssh_config(plan, *file, depth + 1);
}

int plan_add_etc(struct plan *plan, struct error *err)
{
	(void)err;
	if (!plan->spec.layers.namespaces)
		return 0;
	if (plan->spec.layers.network)
		add_resolver(plan);
	if (plan->account->passwd.len)
		serve(plan, "/etc/passwd", &plan->account->passwd);
	if (geteuid() != 0)
		add_ssh_config(plan, "/etc/ssh/ssh_config", 0);
	return 0;
}
