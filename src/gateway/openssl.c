#include "gateway/openssl.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"

#define LIBRARY "libssl.so.3"
#define OPENSSL_ROW(name) { #name, offsetof(struct openssl, name) },

struct openssl openssl;

static int refuse(struct error *err)
{
	return error_set(
		err, -ELIBACC,
		"cannot load OpenSSL 3 (%s); install the package libssl3, which Fedora calls "
		"openssl-libs and Arch openssl",
		dlerror());
}

int openssl_load(struct error *err)
{
	static const struct {
		const char *name;
		size_t offset;
	} functions[] = { OPENSSL_FUNCTIONS(OPENSSL_ROW) };
	void *library = dlopen(LIBRARY, RTLD_LAZY);
	if (!library)
		return refuse(err);
	for (size_t i = 0; i < ARRAY_LEN(functions); i++) {
		void *function = dlsym(library, functions[i].name);
		if (!function)
			return refuse(err);
		memcpy((char *)&openssl + functions[i].offset, (const void *)&function,
		       sizeof(function));
	}
	return 0;
}

const char *openssl_path(void)
{
	Dl_info info;
	return dladdr((void *)openssl.SSL_new, &info) ? info.dli_fname : NULL;
}

const char *openssl_reason(void)
{
	const char *reason = openssl.ERR_reason_error_string(openssl.ERR_peek_last_error());
	return reason ? reason : "the connection ended";
}
