/* Digests. MD5 is our own; the others come from the system's libcrypto, which is loaded when a
 * filter first names one. */
#include <pthread.h>

#include "expr/functions/function.h"
#include "expr/functions/text/md5.h"
#include "storage/http/dynamic.h"

enum { LONGEST_DIGEST = 64 };

typedef enum algorithm { SHA224, SHA256, SHA384, SHA512, BLAKE2S, BLAKE2B, ALGORITHMS } algorithm;
static const char *const NAMES[ALGORITHMS] = {"sha224", "sha256",  "sha384",
                                              "sha512", "blake2s", "blake2b"};

/* SHA-2 has calls of its own, which start several times quicker than the general ones. */
typedef struct sha_calls {
    int (*start)(void *state);
    int (*add)(void *state, const void *bytes, size_t size);
    int (*finish)(uint8_t *out, void *state);
} sha_calls;

static struct {
    bool is_loaded;
    sha_calls sha[BLAKE2S];
    const void *(*blake[2])(void);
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
        {"SHA224_Init", &crypto.sha[SHA224].start},   {"SHA224_Update", &crypto.sha[SHA224].add},
        {"SHA224_Final", &crypto.sha[SHA224].finish}, {"SHA256_Init", &crypto.sha[SHA256].start},
        {"SHA256_Update", &crypto.sha[SHA256].add},   {"SHA256_Final", &crypto.sha[SHA256].finish},
        {"SHA384_Init", &crypto.sha[SHA384].start},   {"SHA384_Update", &crypto.sha[SHA384].add},
        {"SHA384_Final", &crypto.sha[SHA384].finish}, {"SHA512_Init", &crypto.sha[SHA512].start},
        {"SHA512_Update", &crypto.sha[SHA512].add},   {"SHA512_Final", &crypto.sha[SHA512].finish},
        {"EVP_blake2s256", &crypto.blake[0]},         {"EVP_blake2b512", &crypto.blake[1]},
        {"EVP_MD_CTX_new", &crypto.new_context},      {"EVP_MD_CTX_free", &crypto.free_context},
        {"EVP_DigestInit_ex", &crypto.start},         {"EVP_DigestUpdate", &crypto.add},
        {"EVP_DigestFinal_ex", &crypto.finish},
    };
    crypto.is_loaded = pn_load_library(files, symbols, PN_COUNT(symbols));
}

static pennon_status sha_row(pn_call *call) {
    static const size_t sizes[] = {28, 32, 48, 64};
    const sha_calls *sha = call->term->data;
    uint64_t state[32]; /* SHA512_CTX, the largest, has 216 bytes */
    uint8_t *room;
    PN_TRY(pn_call_extend_text(call, sizes[sha - crypto.sha], &room));
    (void)sha->start(state);
    (void)sha->add(state, call->args->bytes.data, call->args->bytes.size);
    (void)sha->finish(room, state);
    return PENNON_OK;
}

struct pn_digest_scratch {
    void *context;
    const void *kind; /* that it was last started with */
};

void pn_digest_scratch_close(struct pn_digest_scratch *scratch) {
    if (scratch) crypto.free_context(scratch->context);
    pn_free(scratch);
}

static pennon_status blake_row(pn_call *call) {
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
    call->row = chosen < BLAKE2S ? sha_row : blake_row;
    call->data = chosen < BLAKE2S ? &crypto.sha[chosen] : crypto.blake[chosen - BLAKE2S]();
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
    {"sha224", "b", PN_GIVES_BINARY, .prepare = prepare_sha, .variant = SHA224},
    {"sha256", "b", PN_GIVES_BINARY, .prepare = prepare_sha, .variant = SHA256},
    {"sha384", "b", PN_GIVES_BINARY, .prepare = prepare_sha, .variant = SHA384},
    {"sha512", "b", PN_GIVES_BINARY, .prepare = prepare_sha, .variant = SHA512},
    {"digest", "bt", PN_GIVES_BINARY, .prepare = prepare_digest},
    {0},
};
