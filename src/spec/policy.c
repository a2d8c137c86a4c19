#include "spec/policy.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/arena.h"
#include "spec/index.h"

void places_free(struct places *places)
{
	free(places->root);
	free(places->cwd);
	free(places->home);
	free(places->config_dir);
	free(places->state_dir);
	free(places->project_dir);
	free(places->grants_file);
	*places = (struct places){ 0 };
}

void policy_free(struct policy *policy)
{
	if (!policy)
		return;
	places_free(&policy->places);
	for (enum key key = 0; key < KEY_COUNT; key++)
		free(policy->rules[key].items);
	free(policy->withheld.items);
	strv_free(&policy->files);
	strv_free(&policy->warnings);
	strv_free(&policy->notes);
	free(policy->path_facts.items);
	index_free(policy->index);
	arena_free(policy->arena);
	free(policy);
}

char *rule_origin(const struct policy *policy, const struct rule *rule)
{
	const char *root = policy->places.root;
	const bool in_root =
		root && *rule->file == '/' && !str_equal(root, "/") && path_below(rule->file, root);
	const char *file = in_root ? path_relative(rule->file, root) : rule->file;
	return rule->line ? str_format("%s:%u", file, rule->line) : str_copy(file);
}

struct section_text rule_section(const struct rule *rule)
{
	struct section_text section;
	(void)snprintf(section.text, sizeof(section.text), "%s%s%s", key_section(rule->key),
		       rule->name ? " " : "", rule->name ? rule->name : "");
	return section;
}

const struct rule *policy_opening_rule(const struct policy *policy)
{
	for (enum key key = KEY_CREDENTIAL_HOSTS; key <= KEY_REQUEST_PUSH; key++)
		if (key_opens_host(key) && policy->rules[key].len)
			return policy->rules[key].items[0];
	return NULL;
}
