/* Digests. MD5 is our own; the others come from the system's libcrypto, which is loaded when a
 * filter first names one. */
#include <pthread.h>

#include "expr/functions/function.h"
#include "expr/functions/md5.h"
#include "storage/http/dynamic.h"

enum { LONGEST_DIGEST = 64 };

typedef enum algorithm { SHA224, SHA256, SHA384, SHA512, BLAKE2S, BLAKE2B, ALGORITHMS } algorithm;
static const char *const NAMES[ALGORITHMS] = {"sha224", "sha256",  "sha384",
                                              "sha512", "blake2s", "blake2b"};

static struct {
    bool is_loaded;
    const void *(*kinds[ALGORITHMS])(void);
    void *(*new_context)(void);
    void (*free_context)(void *context);
    int (*start)(void *context, const void *kind, void *engine);
    int (*add)(void *context, const void *bytes, size_t size);
    int (*finish)(void *context, uint8_t *out, unsigned *size);
} crypto;

static void load(void) {
    static const char *const files[] = {"libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.3.dylib",
                                        NULL};
    const pn_symbol symbols[] = {
        {"EVP_sha224", &crypto.kinds[SHA224]},      {"EVP_sha256", &crypto.kinds[SHA256]},
        {"EVP_sha384", &crypto.kinds[SHA384]},      {"EVP_sha512", &crypto.kinds[SHA512]},
        {"EVP_blake2s256", &crypto.kinds[BLAKE2S]}, {"EVP_blake2b512", &crypto.kinds[BLAKE2B]},
        {"EVP_MD_CTX_new", &crypto.new_context},    {"EVP_MD_CTX_free", &crypto.free_context},
        {"EVP_DigestInit_ex", &crypto.start},       {"EVP_DigestUpdate", &crypto.add},
        {"EVP_DigestFinal_ex", &crypto.finish},
    };
    crypto.is_loaded = pn_load_library(files, symbols, PN_COUNT(symbols));
}

struct pn_digest_scratch {
    void *context;
    const void *kind; /* that it was last started with */
};

void pn_digest_scratch_close(struct pn_digest_scratch *scratch) {
    if (scratch) crypto.free_context(scratch->context);
    pn_free(scratch);
}

static pennon_status digest_row(pn_call *call) {
    struct pn_digest_scratch **scratch = &call->scratch->digest;
    if (!*scratch) *scratch = pn_calloc(1, sizeof **scratch);
    if (*scratch && !(*scratch)->context) (*scratch)->context = crypto.new_context();
    if (!*scratch || !(*scratch)->context) return pn_out_of_memory(call->error);
    void *context = (*scratch)->context;
    const void *kind = call->term->data;
    uint8_t *room;
    unsigned size;
    PN_TRY(pn_call_extend_text(call, LONGEST_DIGEST, &room));
    /* Naming the kind again would have libcrypto look it up again. */
    if (crypto.start(context, kind == (*scratch)->kind ? NULL : kind, NULL) != 1 ||
        crypto.add(context, call->args->bytes.data, call->args->bytes.size) != 1 ||
        crypto.finish(context, room, &size) != 1)
        return pn_unsupported(call->error, PENNON_REASON_FILTER,
                              "libcrypto could not compute the digest");
    (*scratch)->kind = kind;
    return pn_call_end_text(call, room + size);
}

static pennon_status choose(pn_binder *b, pn_term *call, algorithm chosen) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!crypto.is_loaded)
        return pn_unsupported(
            b->error, PENNON_REASON_FILTER,
            "%s needs OpenSSL's libcrypto, which could not be loaded; on Debian, install libssl3",
            NAMES[chosen]);
    call->data = crypto.kinds[chosen]();
    return PENNON_OK;
}

static pennon_status prepare_sha(pn_binder *b, pn_term **call) {
    return choose(b, *call, (algorithm)pn_variant(*call));
}

static pennon_status md5_row(pn_call *call) {
    uint8_t digest[PN_MD5_SIZE];
    pn_md5(pn_text_arg(call, 0), digest);
    return (pn_is_string(call->term->type.id) ? pn_call_add_hex : pn_call_add_text)(
        call, (pn_bytes){digest, sizeof digest});
}

static pennon_status prepare_digest(pn_binder *b, pn_term **call) {
    pn_bytes name;
    PN_TRY(pn_literal_argument(b, *call, 1, &name));
    for (algorithm i = 0; i < ALGORITHMS; i++) {
        if (pn_is_word(name, NAMES[i])) return choose(b, *call, i);
    }
    (*call)->row = md5_row;
    if (pn_is_word(name, "md5")) return PENNON_OK;
    return pn_unsupported(b->error, PENNON_REASON_FILTER,
                          "the digest '%.40s' is not supported; use md5, sha224, sha256, sha384, "
                          "sha512, blake2s or blake2b",
                          name.data);
}

const pn_function pn_digest_functions[] = {
    {"md5", "b", PN_GIVES_STRING, .row = md5_row},
    {"sha224", "b", PN_GIVES_BINARY, digest_row, prepare_sha, .variant = SHA224},
    {"sha256", "b", PN_GIVES_BINARY, digest_row, prepare_sha, .variant = SHA256},
    {"sha384", "b", PN_GIVES_BINARY, digest_row, prepare_sha, .variant = SHA384},
    {"sha512", "b", PN_GIVES_BINARY, digest_row, prepare_sha, .variant = SHA512},
    {"digest", "bt", PN_GIVES_BINARY, digest_row, .prepare = prepare_digest},
    {0},
};
