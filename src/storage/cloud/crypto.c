#include "storage/cloud/crypto.h"

#include <limits.h>
#include <pthread.h>

#include "storage/http/dynamic.h"

enum { LONGEST_SIGNATURE = 2048 };

static struct {
    bool is_loaded;
    const void *(*kinds[PN_DIGEST_KINDS])(void);
    int (*digest)(const void *bytes, size_t size, uint8_t *out, unsigned *out_size,
                  const void *kind, void *engine);
    uint8_t *(*hmac)(const void *kind, const void *key, int key_size, const void *bytes,
                     size_t size, uint8_t *out, unsigned *out_size);
    void *(*open_memory)(const void *bytes, int size);
    int (*close_memory)(void *memory);
    void *(*read_key)(void *memory, void **into, void *ask_password, const void *password);
    void (*free_key)(void *key);
    void *(*new_signer)(void);
    void (*free_signer)(void *signer);
    int (*start_signer)(void *signer, void **context, const void *kind, void *engine, void *key);
    int (*sign)(void *signer, uint8_t *out, size_t *out_size, const void *bytes, size_t size);
    void (*clear_errors)(void);
} crypto;

static void load(void) {
    static const char *const files[] = {"libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.3.dylib",
                                        NULL};
    const pn_symbol symbols[] = {
        {"EVP_sha256", &crypto.kinds[PN_SHA256]},
        {"EVP_sha1", &crypto.kinds[PN_SHA1]},
        {"EVP_md5", &crypto.kinds[PN_MD5]},
        {"EVP_Digest", &crypto.digest},
        {"HMAC", &crypto.hmac},
        {"BIO_new_mem_buf", &crypto.open_memory},
        {"BIO_free", &crypto.close_memory},
        {"PEM_read_bio_PrivateKey", &crypto.read_key},
        {"EVP_PKEY_free", &crypto.free_key},
        {"EVP_MD_CTX_new", &crypto.new_signer},
        {"EVP_MD_CTX_free", &crypto.free_signer},
        {"EVP_DigestSignInit", &crypto.start_signer},
        {"EVP_DigestSign", &crypto.sign},
        {"ERR_clear_error", &crypto.clear_errors},
    };
    crypto.is_loaded = pn_load_library(files, symbols, PN_COUNT(symbols));
}

static pennon_status need_library(pennon_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (crypto.is_loaded) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_STORAGE_SCHEME,
                          "signing requests needs OpenSSL's libcrypto, which could not be loaded; "
                          "on Debian, install libssl3");
}

/* An error left in this thread's queue would confuse the next user of TLS. */
static pennon_status refused(const char *what, pennon_error *error) {
    crypto.clear_errors();
    return pn_fail(error, PENNON_STORAGE, "libcrypto could not %s", what);
}

pennon_status pn_digest_of(pn_digest_kind kind, pn_bytes bytes, pn_digest *out,
                           pennon_error *error) {
    PN_TRY(need_library(error));
    unsigned size = 0;
    if (crypto.digest(bytes.data, bytes.size, out->bytes, &size, crypto.kinds[kind](), NULL) != 1)
        return refused("compute a digest", error);
    out->size = size;
    return PENNON_OK;
}

pennon_status pn_hmac_sha256(pn_bytes key, const char *text, pn_digest *out, pennon_error *error) {
    PN_TRY(need_library(error));
    pn_digest result = {.size = sizeof result.bytes};
    if (key.size > INT_MAX || !crypto.hmac(crypto.kinds[PN_SHA256](), key.data, (int)key.size, text,
                                           strlen(text), result.bytes, NULL))
        return refused("compute a signature", error);
    *out = result;
    return PENNON_OK;
}

pennon_status pn_rsa_sign(const char *pem, const char *text, pn_arena *arena, pn_bytes *out,
                          pennon_error *error) {
    PN_TRY(need_library(error));
    size_t size = LONGEST_SIGNATURE;
    uint8_t *signature = pn_arena_alloc(arena, size, 1);
    if (!signature) return pn_out_of_memory(error);
    void *memory = crypto.open_memory(pem, -1);
    /* Without the empty password, an encrypted key would prompt on the terminal. */
    void *key = memory ? crypto.read_key(memory, NULL, NULL, "") : NULL;
    void *signer = key ? crypto.new_signer() : NULL;
    bool is_signed = signer &&
                     crypto.start_signer(signer, NULL, crypto.kinds[PN_SHA256](), NULL, key) == 1 &&
                     crypto.sign(signer, signature, &size, text, strlen(text)) == 1;
    crypto.free_signer(signer);
    crypto.free_key(key);
    crypto.close_memory(memory);
    *out = (pn_bytes){signature, size};
    return is_signed ? PENNON_OK
                     : refused("sign with the private key; it must be RSA, in PEM", error);
}
