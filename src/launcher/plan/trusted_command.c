#include "launcher/plan/trusted_command.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "launcher/plan/trusted_program.h"

/* These make a program load code, and may name it by a relative path or by a module's name. */
static bool loads_code(const char *entry)
{
	static const char *const prefixes[] = {
		"LD_",
		"BASH_ENV=",
		"BASH_FUNC_",
		"ENV=",
		"ZDOTDIR=",
		"PYTHON",
		"NODE_",
		"PERL",
		"RUBY",
		"GEM_",
		"GCONV_",
		"GIO_",
		"GI_TYPELIB_PATH=",
		"GTK_PATH=",
		"GTK_MODULES=",
		"GDK_PIXBUF_",
		"QT_PLUGIN_PATH=",
		"QT_QPA_PLATFORM_PLUGIN_PATH=",
		"PWD=",
		"OLDPWD=",
	};
	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (str_after(entry, prefixes[i]))
			return true;
	return false;
}

static void make_environment(const struct writable_area *area, struct strv *environment)
{
	auto_strv struct strv trusted = { 0 };
	trusted_program_environment(area, SYSTEM_SEARCH_PATH, &trusted);
	vec_foreach(entry, &trusted)
		if (!loads_code(*entry))
			strv_add(environment, *entry);
}

/* The value is one path, spaces and all, if such a file exists. Otherwise it is words. */
static void split_command(const struct policy *policy, const char *value, struct strv *argv)
{
	const char *rest = policy->places.home ? str_after(value, "~/") : NULL;
	auto_free char *whole = rest ? path_join(policy->places.home, rest) : str_copy(value);
	if (whole[0] == '/' && access(whole, F_OK) == 0)
		strv_add(argv, whole);
	else
		strv_split(argv, whole, ' ');
}

/* A bare name is looked for beside cordon first, where cordon-ask-desktop is installed. */
static char *find_program(const struct writable_area *area, const char *name)
{
	if (strchr(name, '/'))
		return name[0] == '/' ? str_copy(name) : NULL;
	auto_free char *self = file_read_link(AT_FDCWD, "/proc/self/exe");
	auto_free char *beside = path_parent(self ? self : "/usr/bin/cordon");
	auto_free char *first = str_format("%s:" SYSTEM_SEARCH_PATH, beside);
	return trusted_program_find(area, name, first);
}

static const char *role_of(const struct rule *rule)
{
	return rule->key == KEY_COMMAND ? "the approver" : "the program";
}

static int make_argv(const struct writable_area *area, const struct rule *rule, struct strv *argv,
		     struct error *err)
{
	split_command(area->policy, rule->value, argv);
	char *program = argv->len ? find_program(area, argv->items[0]) : NULL;
	if (!program)
		return error_set(
			err, -ENOENT,
			"cannot find %s %s; give [%s] command an absolute path outside every project",
			role_of(rule), argv->len ? argv->items[0] : "", rule_section(rule).text);
	free(argv->items[0]);
	argv->items[0] = program;
	vec_foreach(word, argv)
		if (text_names_writable_path(area, *word) ||
		    (**word == '/' && sandbox_could_redirect(area, *word)))
			return error_set(
				err, -EPERM,
				"will not run %s: a sandboxed command could have changed %s; move it out of every project and writable folder",
				role_of(rule), *word);
	return 0;
}

pid_t trusted_command_start(const struct policy *policy, const struct rule *rule, int input_fd,
			    int output_fd, struct error *err)
{
	auto_writable_area struct writable_area area = writable_area_of(policy);
	auto_strv struct strv argv = { 0 };
	const int r = make_argv(&area, rule, &argv, err);
	if (r < 0)
		return r;
	auto_strv struct strv environment = { 0 };
	make_environment(&area, &environment);
	/* A credential's program may print the value among its complaints. */
	const int error_fd = rule->key == KEY_COMMAND ? SPAWN_INHERIT : SPAWN_DEV_NULL;
	const pid_t pid = spawn_start(&(struct spawn){
		.program = argv.items[0],
		.argv = argv.items,
		.environment = environment.items,
		.fds = { input_fd, output_fd, error_fd },
		.dir = "/",
		.isolated = true,
	});
	return pid < 0 ? error_errno(err, pid, "cannot run %s %s", role_of(rule), argv.items[0])
		       : pid;
}
