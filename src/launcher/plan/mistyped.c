/*
 * Other readings of a deny that matches nothing are tried against the disk: the value as it stands,
 * without the punctuation around it, and as a list of words. Only a reading that names something
 * which is still open draws a warning, so a rule for a path that is simply absent draws none.
 */
#include "launcher/plan/mistyped.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/plan/build.h"
#include "launcher/plan/loose_search.h"
#include "launcher/plan/search.h"
#include "launcher/profile/expand.h"
#include "launcher/profile/lookalike.h"
#include "spec/quote.h"

/* How many directory entries are read for all rules together. */
enum {
	LAUNCH_BUDGET = 4000,
	CHECK_BUDGET = 2000000,
};

struct guess {
	struct plan *plan;
	const struct rule *rule;
	struct loose_search *search;
	struct buf meant; /* the likely spelling, as a list */
};

static bool matches_something(const struct rule *rule, const struct walk_result *walk)
{
	struct stat st;
	if (!rule->pattern.glob || search_glob_fills(&rule->pattern, rule->pattern.base))
		return stat(rule->pattern.base, &st) < 0
			       ? errno != ENOENT && errno != ENOTDIR
			       : !rule->pattern.dir_only || S_ISDIR(st.st_mode);
	vec_foreach(finding, &walk->findings)
		if (finding->marks & (MARK_DENY_READ | MARK_DENY_WRITE) &&
		    pattern_matches(&rule->pattern, finding->path, finding->type != S_IFREG))
			return true;
	return false;
}

/* Adds text itself if it would match as it is, else the path that it resembles. */
static bool try_pattern(struct guess *guess, const char *text, const struct pattern *pattern)
{
	auto_free char *found = loose_find(guess->search, pattern);
	if (!found)
		return false;
	if (guess->meant.len)
		buf_add_str(&guess->meant, ", ");
	if (text && pattern_matches(pattern, found, false))
		quote_value(&guess->meant, text);
	else
		quote_short_path(&guess->meant, found, guess->rule->dir,
				 guess->plan->policy->places.home);
	return true;
}

/* No variable is expanded, since the warning could give its value away. */
static bool try_text(struct guess *guess, const char *text)
{
	struct policy *policy = guess->plan->policy;
	const struct expansion how = { guess->rule->dir, policy->places.home, .any_depth = true };
	struct pattern pattern;
	struct error ignored;
	return expand_pattern(text, &how, &policy->arena, &pattern, &ignored) == 0 &&
	       try_pattern(guess, text, &pattern);
}

/* In .gitignore a leading slash means the top of the project, and on Windows a backslash parts. */
static char *as_relative_path(const char *text)
{
	auto_strv struct strv names = { 0 };
	struct buf path = { 0 };
	strv_split(&names, text, '\\');
	buf_add_str(&path, *text == '/' && !strchr(text + 1, '/') ? "./" : "");
	vec_foreach(name, &names)
		buf_format(&path, "%s%s", name == names.items ? "" : "/",
			   *name + strspn(*name, "/"));
	return buf_take(&path);
}

static bool try_reading(struct guess *guess, const char *text)
{
	auto_free char *relative = as_relative_path(text);
	return (!str_equal(text, guess->rule->value) && try_text(guess, text)) ||
	       (!str_equal(relative, text) && try_text(guess, relative));
}

static bool try_words(struct guess *guess, const char *text, bool needs_all)
{
	auto_strv struct strv words = { 0 };
	lookalike_split(text, &words);
	size_t found = 0;
	guess->search->slips = false;
	vec_foreach(word, &words)
		found += try_reading(guess, *word);
	return found && (!needs_all || found == words.len);
}

/*
 * Most rules that match nothing are well spelled, so a launch does not search subfolders for the
 * value as it stands. Quotes say that a value is meant, so they rule out the weaker guesses.
 */
static bool try_value(struct guess *guess)
{
	const struct rule *rule = guess->rule;
	guess->search->slips = !rule->quoted;
	guess->search->descends = guess->plan->is_check;
	if (try_pattern(guess, NULL, &rule->pattern))
		return true;
	guess->search->descends = true;
	auto_free char *trimmed = lookalike_trim(rule->value);
	return try_reading(guess, trimmed) || try_words(guess, rule->value, rule->quoted);
}

static bool is_utf8(const char *text)
{
	for (size_t len; *text; text += len)
		if (!(len = utf8_decode(text, strlen(text), NULL)))
			return false;
	return true;
}

/*
 * A list in JSON's form is a set of characters here, and may match a name of one letter by chance.
 */
static bool is_one_set(const struct rule *rule)
{
	const char *end = strchr(rule->value, ']');
	return *rule->value == '[' && end && !end[1] && !strchr(rule->value, '/');
}

static const char *cause_of(const struct rule *rule)
{
	if (is_one_set(rule))
		return "brackets match one character, and make no list";
	return is_utf8(rule->value) ? "matches nothing, so it protects nothing"
				    : "is not saved as UTF-8, so it protects nothing";
}

static void check_value(struct plan *plan, const struct rule *rule, struct loose_search *search)
{
	struct guess guess = { plan, rule, search, { 0 } };
	if (try_value(&guess))
		plan_warn(plan, rule, "%s; did you mean %s?", cause_of(rule), guess.meant.data);
	buf_free(&guess.meant);
}

static void check_comment(struct plan *plan, const struct rule *rule, struct loose_search *search)
{
	struct guess guess = { plan, rule, search, { 0 } };
	search->descends = plan->is_check;
	if (try_words(&guess, rule->purpose, true))
		plan_warn(plan, rule,
			  "the rest of the line is a comment, which protects nothing; did you mean "
			  "%s, %s? For a comment, put a space before its sign",
			  rule->value, guess.meant.data);
	buf_free(&guess.meant);
}

void plan_warn_mistyped(struct plan *plan, const struct walk_result *walk)
{
	struct loose_search search = { plan,
				       .budget = plan->is_check ? CHECK_BUDGET : LAUNCH_BUDGET };
	for (search.key = KEY_DENY_READ; search.key <= KEY_DENY_WRITE; search.key++)
		policy_foreach(rule, plan->policy, search.key) {
			if (rule->preset || rule->derived || !rule->dir)
				continue;
			if (is_one_set(rule) || !matches_something(rule, walk))
				check_value(plan, rule, &search);
			if (rule->comment_touches && rule->purpose)
				check_comment(plan, rule, &search);
		}
}
