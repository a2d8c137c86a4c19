/*
 * The process that fills an authority's folder (protocol.h), when a launch finds none for its hosts
 * and trust store. Parsing a trust store takes OpenSSL longer than ten launches, so it is done
 * once. Only certificates are copied from the files that an order names, whatever else those hold.
 *
 * All folders share one key. A session's background job thus still trusts what the gateway signs
 * after a later command has opened other hosts.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/dir.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/reader.h"
#include "base/spawn.h"
#include "gateway/certificate.h"
#include "gateway/java_store.h"
#include "gateway/protocol.h"
#include "spec/pattern.h"

enum {
	MAX_FILE_LEN = 16 << 20
};

struct maker {
	const char *folder;
	struct strv hosts;
	struct strv seen; /* each certificate in the bundle, as PEM */
	struct strv roots;
	struct buf bundle;
	struct buf extra;
	struct java_store java;
	int result;
};

static void put(struct maker *maker, const char *name, const struct buf *content, mode_t mode)
{
	auto_free char *path = path_join(maker->folder, name);
	if (maker->result == 0)
		maker->result = file_replace(path, buf_str(content), content->len, mode);
}

/* "write" is one of OpenSSL's PEM writers. To free. */
static char *as_pem(X509 *certificate, __typeof__(PEM_write_bio_X509) *write)
{
	BIO *memory = openssl.BIO_new(openssl.BIO_s_mem());
	char *data = NULL;
	const long len = memory && write(memory, certificate)
				 ? openssl.BIO_ctrl(memory, BIO_CTRL_INFO, 0, (void *)&data)
				 : 0;
	char *pem = str_copy_n(len > 0 ? data : "", len > 0 ? (size_t)len : 0);
	openssl.BIO_free(memory);
	return pem;
}

static void add_der(X509 *certificate, struct buf *out)
{
	const int len = openssl.i2d_X509(certificate, NULL);
	uint8_t *at = (uint8_t *)buf_reserve(out, len > 0 ? (size_t)len : 0);
	if (len > 0 && openssl.i2d_X509(certificate, &at) == len)
		buf_resize(out, out->len + (size_t)len);
}

/* OpenSSL looks for a root under the hash of its subject, with a number for each that shares it. */
static void add_root(struct maker *maker, X509 *certificate)
{
	auto_buf struct buf text = { 0 };
	auto_free char *pem = as_pem(certificate, openssl.PEM_write_bio_X509_AUX);
	if (!strv_add_unique(&maker->roots, pem))
		return;
	buf_add_str(&text, pem);
	for (unsigned int number = 0;; number++) {
		auto_free char *name =
			str_format(AUTHORITY_ROOTS "/%08lx.%u",
				   openssl.X509_subject_name_hash(certificate), number);
		auto_free char *path = path_join(maker->folder, name);
		if (access(path, F_OK) < 0) {
			put(maker, name, &text, 0600);
			return;
		}
	}
}

static void add_certificate(struct maker *maker, enum authority_item item, X509 *certificate)
{
	if (item == ITEM_ROOTS)
		add_root(maker, certificate);
	/* A plain bundle cannot say that a certificate is distrusted. */
	if (openssl.X509_check_trust(certificate, X509_TRUST_SSL_SERVER, 0) == X509_TRUST_REJECTED)
		return;
	auto_free char *pem = as_pem(certificate, openssl.PEM_write_bio_X509);
	if (item == ITEM_EXTRA) {
		buf_add_str(&maker->extra, pem);
	} else if (strv_add_unique(&maker->seen, pem)) {
		auto_buf struct buf der = { 0 };
		add_der(certificate, &der);
		java_store_add(&maker->java, &der);
		buf_add_str(&maker->bundle, pem);
	}
}

/* A file that cannot be read adds no trust, as it would add none outside. */
static void add_file(struct maker *maker, enum authority_item item, const char *path)
{
	auto_buf struct buf text = { 0 };
	if (file_read(AT_FDCWD, path, MAX_FILE_LEN, &text) < 0)
		return;
	if (item == ITEM_JAVA) {
		java_store_merge(&maker->java, &text);
		return;
	}
	BIO *memory = openssl.BIO_new_mem_buf(buf_str(&text), (int)text.len);
	for (X509 *certificate; memory && (certificate = openssl.PEM_read_bio_X509_AUX(
						   memory, NULL, NULL, (void *)""));) {
		add_certificate(maker, item, certificate);
		openssl.X509_free(certificate);
	}
	openssl.BIO_free(memory);
}

/* In a folder of certificates, OpenSSL trusts those with a name such as 5ed36f99.0. */
static void add_path(struct maker *maker, enum authority_item item, const char *path)
{
	add_file(maker, item, path);
	auto_dir struct dir dir = dir_open(AT_FDCWD, path, 0);
	while (item == ITEM_ROOTS && dir_next(&dir)) {
		auto_free char *inner = path_join(path, dir.name);
		if (name_matches("????????.[0-9]*", dir.name))
			add_file(maker, item, inner);
	}
}

/* Reads the shared key, or makes it if it is missing or damaged. "der" gets its bytes. */
static EVP_PKEY *take_key(struct maker *maker, struct buf *der)
{
	auto_free char *parent = path_parent(maker->folder);
	auto_free char *path = path_join(parent, AUTHORITY_KEY);
	auto_close int parent_fd = file_open(AT_FDCWD, parent, O_RDONLY | O_DIRECTORY, 0, 0);
	(void)lock_take(lock_of_file(parent_fd), LOCK_WAIT_FOREVER);
	EVP_PKEY *old = key_read(path);
	EVP_PKEY *key = old ? old : key_generate();
	const int len = key ? openssl.i2d_PrivateKey(key, NULL) : 0;
	if (len <= 0)
		return NULL;
	uint8_t *at = (uint8_t *)buf_reserve(der, (size_t)len);
	buf_resize(der, openssl.i2d_PrivateKey(key, &at) == len ? (size_t)len : 0);
	if (!old && maker->result == 0)
		maker->result = file_replace(path, der->data, der->len, 0600);
	return key;
}

static int add_authority(struct maker *maker, struct error *err)
{
	auto_buf struct buf key_der = { 0 };
	EVP_PKEY *key = take_key(maker, &key_der);
	X509 *certificate = key ? certificate_of_authority(key, &maker->hosts) : NULL;
	openssl.EVP_PKEY_free(key);
	if (!certificate)
		return error_set(err, -EINVAL, "cannot make a certificate authority: %s",
				 openssl_reason());
	auto_buf struct buf der = { 0 };
	add_der(certificate, &der);
	add_certificate(maker, ITEM_BUNDLE, certificate);
	add_certificate(maker, ITEM_EXTRA, certificate);
	openssl.X509_free(certificate);
	put(maker, AUTHORITY_KEY, &key_der, 0600);
	put(maker, AUTHORITY_CERTIFICATE, &der, 0600);
	return 0;
}

static void finish(struct maker *maker)
{
	auto_buf struct buf java = { 0 };
	java_store_write(&maker->java, &java);
	put(maker, AUTHORITY_JAVA, &java, 0644);
	put(maker, AUTHORITY_BUNDLE, &maker->bundle, 0644);
	put(maker, AUTHORITY_EXTRA, &maker->extra, 0644);
	const char *library = openssl_path();
	auto_free char *link = path_join(maker->folder, AUTHORITY_LIBRARY);
	if (maker->result == 0)
		maker->result = library ? or_errno(symlink(library, link)) : -ELIBACC;
}

static int make(struct maker *maker, struct reader order, struct error *err)
{
	if (reader_u8(&order) != ITEM_FOLDER)
		return error_set(err, -EPROTO, "the order for a certificate authority is damaged");
	maker->folder = reader_path(&order);
	auto_free char *roots = path_join(maker->folder, AUTHORITY_ROOTS);
	maker->result = or_errno(mkdir(roots, 0700));
	while (order.left && !order.failed) {
		const enum authority_item item =
			(enum authority_item)reader_up_to(&order, 1, ITEM_JAVA);
		const char *text = reader_cstr(&order);
		if (item == ITEM_HOST)
			strv_add(&maker->hosts, text);
		else
			add_path(maker, item, text);
	}
	const int r = add_authority(maker, err);
	if (r < 0)
		return r;
	finish(maker);
	return maker->result < 0
		       ? error_errno(err, maker->result, "cannot write in %s", maker->folder)
		       : 0;
}

int authority_main(void)
{
	struct channel control = channel_of(SPAWN_CONTROL_FD, CHANNEL_SERVER, authority_rules);
	struct maker maker = { 0 };
	struct error err = { 0 };
	int r = channel_receive(&control, 0);
	if (r < 0)
		_exit(-r);
	r = openssl_load(&err);
	if (r == 0)
		r = make(&maker, reader_of(control.body.data, control.body.len), &err);
	_exit(-channel_send(&control, AUTHORITY_ORDER, err.text, r < 0 ? strlen(err.text) : 0, NULL,
			    0));
}
