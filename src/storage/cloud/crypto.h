/* What signing requests takes, from the system's libcrypto. */
#ifndef PN_STORAGE_CLOUD_CRYPTO_H
#define PN_STORAGE_CLOUD_CRYPTO_H

#include "base/alloc.h"
#include "base/error.h"

typedef enum pn_digest_kind { PN_SHA256, PN_SHA1, PN_MD5, PN_DIGEST_KINDS } pn_digest_kind;

typedef struct pn_digest {
    uint8_t bytes[32];
    size_t size;
} pn_digest;

static inline pn_bytes pn_digest_bytes(const pn_digest *digest) {
    return (pn_bytes){digest->bytes, digest->size};
}

typedef struct pn_hex_digest {
    char text[65];
} pn_hex_digest;

static inline pn_hex_digest pn_digest_hex(const pn_digest *digest) {
    pn_hex_digest out = {""};
    for (size_t i = 0; i < 2 * digest->size; i++)
        out.text[i] = "0123456789abcdef"[digest->bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return out;
}

PN_STATUS pn_digest_of(pn_digest_kind kind, pn_bytes bytes, pn_digest *out, pennon_error *error);
/* `key` may lie in *out. */
PN_STATUS pn_hmac_sha256(pn_bytes key, const char *text, pn_digest *out, pennon_error *error);
/* RS256, with a private key in PEM. The signature is in the arena. */
PN_STATUS pn_rsa_sign(const char *pem, const char *text, pn_arena *arena, pn_bytes *out,
                      pennon_error *error);

#endif
