#include "launcher/gateway/placeholder.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "launcher/secrets/secret.h"
#include "launcher/util/hash.h"

#define MARK "cordon"

enum {
	USUAL_LEN = 40,
	MIN_OWN_LEN = 10, /* after the prefix, so that two credentials never get the same */
	MAX_WORD_LEN = 8,
	MAX_PREFIX_LEN = 16,
};

/* The part that names the kind of token, such as "ghp_", "AKIA" or "sk-ant-api03-". */
static size_t prefix_len(const struct policy *policy, const char *value)
{
	const char *shape = secret_shape_of(policy, SECRET_IN_ENVIRONMENT, value, strlen(value));
	if (!shape)
		return 0;
	size_t len = 0;
	for (const char *at = shape; *at && *at != '*' && *at != '?'; at++, len++)
		if (*at == '[' && strchr(at, ']'))
			at = strchr(at, ']');
	/* In other tokens such a word would be a part of the secret. */
	while (str_after(value, "sk-")) {
		size_t word = strspn(value + len, "abcdefghijklmnopqrstuvwxyz");
		word += word < 2 ? 0 : strspn(value + len + word, "0123456789");
		if (word < 2 || word > MAX_WORD_LEN || value[len + word] != '-' ||
		    len + word >= MAX_PREFIX_LEN)
			break;
		len += word + 1;
	}
	return len;
}

/* A value that the gateway has kept must never serve a section that says something else. */
static struct hash hash_section(const struct policy *policy, const char *name)
{
	auto_buf struct buf text = { 0 };
	buf_add_cstr(&text, name);
	for (enum key key = KEY_CREDENTIAL_HOSTS; key_is_of_credential(key); key++) {
		credential_foreach(rule, policy, key, name) {
			buf_add_cstr(&text, key_name(key));
			buf_add_cstr(&text, rule->pattern.base ? rule->pattern.base : rule->value);
			buf_add_cstr(&text, rule->address);
		}
	}
	return hash_bytes(text.data, text.len);
}

char *placeholder_of(const struct policy *policy, const struct credential *credential,
		     const char *known)
{
	const struct hash digits = hash_section(policy, credential->name);
	struct buf out = { 0 };
	buf_add(&out, known, known ? prefix_len(policy, known) : 0);
	const size_t wanted = known ? strlen(known) : USUAL_LEN;
	const size_t len = wanted > out.len + MIN_OWN_LEN ? wanted : out.len + MIN_OWN_LEN;
	if (len - out.len >= MIN_OWN_LEN + strlen(MARK))
		buf_add_str(&out, MARK);
	while (out.len < len)
		buf_add_str(&out, digits.hex);
	buf_resize(&out, len);
	return buf_take(&out);
}
