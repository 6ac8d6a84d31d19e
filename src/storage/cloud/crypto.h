/* What signing requests takes, from the system's libcrypto. */
#ifndef PN_STORAGE_CLOUD_CRYPTO_H
#define PN_STORAGE_CLOUD_CRYPTO_H

#include "base/alloc.h"
#include "base/error.h"

typedef struct pn_digest {
    uint8_t bytes[32];
} pn_digest;

static inline pn_bytes pn_digest_bytes(const pn_digest *digest) {
    return (pn_bytes){digest->bytes, sizeof digest->bytes};
}

PN_STATUS pn_sha256(const char *text, pn_digest *out, pennon_error *error);
/* `key` may lie in *out. */
PN_STATUS pn_hmac_sha256(pn_bytes key, const char *text, pn_digest *out, pennon_error *error);
/* RS256, with a private key in PEM. The signature is in the arena. */
PN_STATUS pn_rsa_sign(const char *pem, const char *text, pn_arena *arena, pn_bytes *out,
                      pennon_error *error);

#endif
