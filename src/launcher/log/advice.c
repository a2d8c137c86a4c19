#include "launcher/log/advice.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/log/shell_words.h"
#include "launcher/util/shell_quote.h"
#include "spec/decide.h"

static bool has_husky(const struct policy *policy)
{
	auto_free char *dir = path_join(policy->places.root, ".husky");
	return access(dir, F_OK) == 0;
}

/* A hook in a repository below the root, with the folder at the root's top that holds it. */
static char *scratch_advice(const struct denial *denial, const struct notes_context *context)
{
	const char *inner = path_relative(denial->target, context->policy->places.root);
	if (!inner || str_after(inner, ".git/") || !strstr(inner, ".git/hooks/"))
		return NULL;
	auto_free char *top =
		str_copy_n(denial->target, (size_t)(strchr(inner, '/') - denial->target));
	auto_free char *rule = path_rule(context->policy, KEY_CACHE, top);
	return str_format(
		"to finish: git hooks run outside the sandbox, so ask the user to install them there; if this is a test's scratch repository, make it in /tmp%s%s",
		rule ? ", or keep its folder off the host with " : "", rule ? rule : "");
}

/* husky sets core.hooksPath and then writes .husky/_, and either step may be the one denied. */
static char *hooks_advice(const struct denial *denial, const struct notes_context *context)
{
	const bool hooks_path = strcasestr(denial->reason, "hookspath") != NULL;
	if (strstr(denial->target, "/.husky/") ||
	    (hooks_path && (has_husky(context->policy) || strstr(context->command, "husky"))))
		return str_copy(
			"to finish: git hooks run outside the sandbox, so ask the user to install them there with `npx husky`; here, HUSKY=0 skips that step");
	if (hooks_path || strstr(denial->target, "/.git/hooks/"))
		return str_copy(
			"to finish: git hooks run outside the sandbox, so ask the user to install them there");
	return NULL;
}

/* The git command that changes the work tree, or NULL. */
static const char *updating_verb(const char *command)
{
	static const char *const verbs[] = { "checkout", "switch", "pull",	  "merge",
					     "rebase",	 "reset",  "cherry-pick", "revert" };
	auto_strv struct strv words = { 0 };
	shell_words_split(command, &words);
	bool in_git = false;
	vec_foreach(word, &words) {
		in_git = !str_equal(*word, WORD_BREAK) &&
			 (in_git || str_equal(path_name(*word), "git") || str_equal(*word, "gh"));
		for (size_t i = 0; in_git && i < ARRAY_LEN(verbs); i++)
			if (str_equal(*word, verbs[i]))
				return verbs[i];
	}
	return NULL;
}

/*
 * When a checkout cannot write a file, it still moves HEAD and the index, so the file looks edited.
 * The other commands give up, and the files that they did write are then in their own way.
 */
static char *checkout_advice(const struct denial *denial, const struct notes_context *context)
{
	const char *inner = path_relative(denial->target, context->policy->places.root);
	if (!inner || !*inner || !denial->urgent || strstr(denial->target, "/.git/"))
		return NULL;
	const char *verb = updating_verb(context->command);
	if (!verb)
		return NULL;
	if (!str_equal(verb, "checkout") && !str_equal(verb, "switch"))
		return str_format(
			"to finish: git stopped half-way, so commit nothing; outside the sandbox, ask the user to run `git stash -u`, which also puts uncommitted work aside, and then to repeat the %s, or `git rebase --continue` if one is in progress",
			verb);
	auto_free char *top =
		str_copy_n(inner, *inner == '.' ? strcspn(inner, "/") : strlen(inner));
	auto_buf struct buf word = { 0 };
	text_shell_quote(&word, top);
	return str_format(
		"to finish: git could not update %s, so do not commit it as it is; ask the user to run `git restore -- %s` outside the sandbox, and to delete what `git status` then shows as left over",
		top, word.data);
}

/* Undo takes back what git did write, so that the whole command can be repeated outside. */
static char *offer_undo(char *advice, const struct notes_context *context)
{
	auto_free char *own = advice;
	if (!advice || !context->undo_run)
		return ptr_take(own);
	return str_format("%s; or to take the whole command back: cordon undo %.8s", advice,
			  context->undo_run);
}

char *advice_for(const struct denial *denial, const struct notes_context *context)
{
	if (!str_equal(denial->op, "write"))
		return NULL;
	char *advice = scratch_advice(denial, context);
	advice = advice ? advice : hooks_advice(denial, context);
	return advice ? advice : offer_undo(checkout_advice(denial, context), context);
}
