/*
 * A rule's id is the hash of its key and its value as written, so that it is the same on every
 * branch and in every work tree. These attacks make the id say more:
 *
 * - "write = ../x" was agreed to in one work tree, and names another folder from the next. So the
 *   id of a path that leaves the profile's folder through ".." has that path in it.
 * - An included symlink is pointed at a secret file. So consent to an include from outside the
 *   folder is to the real file.
 * - "deny-write = sub" narrows "write = ~/project" in that one work tree alone. So a relative
 *   restriction on an absolute rule must stand at the same place.
 * - One branch's hosts are joined with another branch's variable, or one more [requests] line lets
 *   a token do more. So the id of a credential's rule covers its whole section, and those lines.
 * - One more [requests] line undoes the lines that narrowed a host. So the whole set of them counts
 *   as one more restriction.
 *
 * The presets are part of cordon, so consent to one also covers what a later release adds to it,
 * unless that is a credential.
 */
#include "launcher/profile/trust.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "launcher/profile/key_table.h"
#include "launcher/profile/narrowing.h"
#include "launcher/profile/places.h"
#include "launcher/profile/trust_store.h"

static const struct places *places_of(const struct trust *trust)
{
	return &trust->source.policy->places;
}

/* place is a path that the id is tied to, or NULL. */
static struct hash id_at(const struct rule *rule, const char *place)
{
	auto_buf struct buf text = { 0 };
	buf_add_cstr(&text, key_section(rule->key));
	buf_add_cstr(&text, key_name(rule->key));
	buf_add_cstr(&text, rule->value);
	buf_add_cstr(&text, place ? place : "");
	buf_add_char(&text, rule->may_leak ? '$' : ' ');
	struct hash id = hash_bytes(text.data, text.len);
	id.hex[32] = '\0';
	return id;
}

static struct hash own_id(const struct trust *trust, const struct rule *rule)
{
	const char *base = rule->pattern.base;
	const bool leaves =
		base && strstr(rule->value, "..") && !path_within(base, trust->source.dir);
	return id_at(rule, leaves ? base : NULL);
}

static bool in_same_section(const struct rule *a, const struct rule *b)
{
	return a->name && b->name ? str_equal(a->name, b->name) : a == b;
}

static bool admits_requests(const struct rule *rule)
{
	return rule->key == KEY_REQUEST_ALLOW || rule->key == KEY_REQUEST_PUSH;
}

/* Appends the ids of the profile's allow and push rules that apply to a rule's hosts. */
static void add_admitting_ids(const struct trust *trust, const struct rule *rule, struct strv *ids)
{
	vec_foreach(other, &trust->source.rules)
		if (admits_requests(*other) && rule_narrows(*other, rule))
			strv_add_unique(ids, own_id(trust, *other).hex);
}

static struct hash id_of_set(const char *label, struct strv *ids)
{
	strv_sort(ids);
	auto_buf struct buf text = { 0 };
	buf_add_str(&text, label);
	vec_foreach(id, ids)
		buf_format(&text, " %s", *id);
	return hash_name(text.data);
}

/* The id of all the allow and push rules that narrow this one. Returns whether there are any. */
static bool admitting_set(const struct trust *trust, const struct rule *rule, struct hash *id)
{
	auto_strv struct strv ids = { 0 };
	add_admitting_ids(trust, rule, &ids);
	if (ids.len)
		*id = id_of_set(own_id(trust, rule).hex, &ids);
	return ids.len;
}

static struct hash rule_id(const struct trust *trust, const struct rule *rule)
{
	if (!rule_uses_login(rule))
		return own_id(trust, rule);
	auto_strv struct strv ids = { 0 };
	vec_foreach(other, &trust->source.rules) {
		if (!in_same_section(*other, rule))
			continue;
		strv_add_unique(&ids, own_id(trust, *other).hex);
		add_admitting_ids(trust, *other, &ids);
	}
	return id_of_set(rule_section(rule).text, &ids);
}

static struct hash preset_id(const struct rule *rule)
{
	return hash_name(rule->file);
}

static bool is_relative_path(const struct rule *rule)
{
	return rule->pattern.base && !strchr("/~$", *rule->value);
}

/* The id under which a restriction must still be found, for the consent to rule to hold. */
static struct hash restriction_id(const struct trust *trust, const struct rule *restriction,
				  const struct rule *rule)
{
	if (restriction->preset)
		return preset_id(restriction);
	if (is_relative_path(restriction) && rule->pattern.base && !is_relative_path(rule))
		return id_at(restriction, restriction->pattern.base);
	return rule_id(trust, restriction);
}

static bool has_restriction(struct trust *trust, const char *id)
{
	struct strv *ids = &trust->restrictions;
	if (ids->len)
		return strv_has_sorted(ids, id);
	bool any_admits = false;
	vec_foreach(rule, &trust->source.rules)
		any_admits |= admits_requests(*rule);
	vec_foreach(slot, &trust->source.rules) {
		const struct rule *rule = *slot;
		struct hash set;
		if (any_admits && admitting_set(trust, rule, &set))
			strv_add(ids, set.hex);
		if (key_is_list(rule->key) && key_row(rule->key)->effect != EFFECT_RESTRICTS)
			continue;
		strv_add(ids, rule->preset ? preset_id(rule).hex : rule_id(trust, rule).hex);
		if (is_relative_path(rule))
			strv_add(ids, id_at(rule, rule->pattern.base).hex);
	}
	strv_sort(ids);
	return strv_has_sorted(ids, id);
}

/* The text of the first restriction that a consent depends on and that has gone, or NULL. */
static const char *missing_from(struct trust *trust, json_t *consent)
{
	for (void *at = json_object_iter(consent); at; at = json_object_iter_next(consent, at))
		if (!has_restriction(trust, json_object_iter_key(at)))
			return json_field(consent, json_object_iter_key(at));
	return NULL;
}

static bool is_given(struct trust *trust, struct hash id)
{
	const json_t *consents = json_object_get(trust->given, id.hex);
	for (size_t i = 0; i < json_array_size(consents); i++) {
		json_t *consent = json_array_get(consents, i);
		if (json_is_object(consent) && !missing_from(trust, consent))
			return true;
	}
	return false;
}

/* Returns the one consent that "rules" holds for an id, and makes it if there is none. */
static json_t *consent_in(json_t *rules, struct hash id)
{
	if (!json_object_get(rules, id.hex))
		json_object_set_new(rules, id.hex, json_pack("[{}]"));
	return json_array_get(json_object_get(rules, id.hex), 0);
}

static void add_consent(const struct trust *trust, const struct rule *rule, json_t *rules)
{
	json_t *consent = consent_in(rules, rule_id(trust, rule));
	vec_foreach(slot, &trust->source.rules) {
		const struct rule *other = *slot;
		if (other->may_leak || !rule_narrows(other, rule))
			continue;
		auto_free char *text = str_format("[%s] %s = %s", key_section(other->key),
						  key_name(other->key), other->value);
		json_object_set_new(consent, restriction_id(trust, other, rule).hex,
				    json_text(other->preset ? other->file : text));
	}
	struct hash set;
	if (admitting_set(trust, rule, &set))
		json_object_set_new(consent, set.hex, json_text("the same [requests] lines"));
	if (rule->preset)
		json_object_update(consent_in(rules, preset_id(rule)), consent);
}

/* What the record gains by consent to these rules and to the previewed ones. */
static json_t *consents_to(const struct trust *trust, const struct rules *rules)
{
	json_t *consents = json_object();
	trust_rules_merge(consents, trust->previewed_consents);
	vec_foreach(rule, rules)
		if (key_row((*rule)->key)->effect != EFFECT_RESTRICTS)
			add_consent(trust, *rule, consents);
	return consents;
}

static bool preview(struct profile_source *source, struct rule *rule, const char *opens)
{
	struct trust *trust = (struct trust *)source;
	if (!trust->previewed_consents)
		trust->previewed_consents = json_object();
	consent_in(trust->previewed_consents, id_at(rule, opens));
	return true;
}

static int read_text(const struct profile_source *source, struct buf *text, char **real_path,
		     struct error *err)
{
	auto_free char *path = path_join(source->dir, PROJECT_PROFILE);
	return profile_read(path, text, real_path, err);
}

/*
 * Version 1 of the record is consent to the exact text of a profile and of all that it includes.
 * While that text is there, it is turned into consent to each rule.
 */
static void carry_over(struct trust *trust, const char *dir)
{
	auto_json json_t *record = trust_store_read_whole(places_of(trust), dir);
	auto_trust struct trust whole = { .source = { .policy = trust->source.policy,
						      .environment = trust->source.environment,
						      .layer = LAYER_PROJECT,
						      .dir = dir,
						      .untrusted = true,
						      .has_consent = preview } };
	auto_buf struct buf text = { 0 };
	auto_free char *real_path = NULL;
	struct error ignored;
	if (!record || read_text(&whole.source, &text, &real_path, &ignored) < 0 ||
	    !str_equal(json_field(record, "profile"), hash_bytes(buf_str(&text), text.len).hex) ||
	    source_add_text(&whole.source, real_path, &text, &ignored) < 0 ||
	    !str_equal(json_field(record, "all"), source_digest(&whole.source).hex))
		return;
	auto_json json_t *consents = consents_to(&whole, &whole.source.rules);
	/* If it cannot be stored, the next launch carries it over again. */
	if (trust_rules_merge(trust->given, consents))
		(void)trust_store_add(places_of(trust), trust->shared_dir, consents, &ignored);
}

static void read_given(struct trust *trust)
{
	if (trust->given)
		return;
	trust->shared_dir = trust_shared_dir(places_of(trust), trust->source.dir);
	trust->given = trust_store_read(places_of(trust), trust->shared_dir);
}

static bool has_consent_to(struct trust *trust, struct hash id)
{
	read_given(trust);
	if (is_given(trust, id))
		return true;
	if (trust->tried_whole)
		return false;
	trust->tried_whole = true;
	carry_over(trust, trust->source.dir);
	if (!str_equal(trust->shared_dir, trust->source.dir))
		carry_over(trust, trust->shared_dir);
	return is_given(trust, id);
}

bool trust_covers(struct trust *trust, const struct rule *rule)
{
	return has_consent_to(trust, rule_id(trust, rule)) ||
	       (rule->preset && !rule_uses_login(rule) && is_given(trust, preset_id(rule)));
}

static bool has_consent(struct profile_source *source, struct rule *rule, const char *opens)
{
	struct trust *trust = (struct trust *)source;
	if (trust->checking && !rule->may_leak)
		return true;
	if (!opens && !rule->may_leak)
		return rule->key != KEY_INCLUDE && trust_covers(trust, rule);
	if (has_consent_to(trust, id_at(rule, opens)))
		return true;
	if (!trust->reviewing)
		return false;
	if (!trust->previewed.len || trust->previewed.items[trust->previewed.len - 1] != rule)
		vec_push(&trust->previewed, rule);
	return preview(source, rule, opens);
}

int trust_read_profile(struct trust *trust, struct error *err)
{
	auto_free char *real_path = NULL;
	auto_buf struct buf text = { 0 };
	trust->source.untrusted = true;
	trust->source.has_consent = has_consent;
	const int r = read_text(&trust->source, &text, &real_path, err);
	return r < 0 ? r : source_add_text(&trust->source, real_path, &text, err);
}

const char *trust_missing_restriction(struct trust *trust, const struct rule *rule)
{
	const json_t *consents = json_object_get(trust->given, rule_id(trust, rule).hex);
	return missing_from(trust, json_array_get(consents, 0));
}

int trust_record(struct trust *trust, const struct rules *rules, struct error *err)
{
	read_given(trust);
	auto_json json_t *consents = consents_to(trust, rules);
	return trust_store_add(places_of(trust), trust->shared_dir, consents, err);
}

void trust_free(struct trust *trust)
{
	source_free(&trust->source);
	free(trust->previewed.items);
	json_decref(trust->previewed_consents);
	free(trust->shared_dir);
	json_decref(trust->given);
	strv_free(&trust->restrictions);
}
