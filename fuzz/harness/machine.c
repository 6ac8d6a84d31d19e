/* The rest of what the library would take from the machine: its environment, its cores, pauses, and
 * libcrypto, in whose place signatures are zeros. */
#include <stdlib.h>
#include <time.h>

#include "harness/sandbox.h"
#include "storage/cloud/crypto.h"

/* The machine's own credentials and proxies must not be seen. The choice of kernels stays. */
__attribute__((constructor)) static void replace_environment(void) {
    const char *simd = getenv("PENNON_SIMD"), *profile = getenv("LLVM_PROFILE_FILE");
    clearenv();
    setenv("HOME", TABLE_ROOT "/secrets", 1);
    if (simd) setenv("PENNON_SIMD", simd, 1);
    if (profile) setenv("LLVM_PROFILE_FILE", profile, 1);
}

/* The linker sends the library's calls to these two. */
size_t one_core(void) __asm__("__wrap_pn_cpu_count");
size_t one_core(void) { return 1; }

int skip_sleep(const struct timespec *wanted, struct timespec *left) __asm__("__wrap_nanosleep");
int skip_sleep(const struct timespec *wanted, struct timespec *left) {
    (void)wanted, (void)left;
    return 0;
}

pennon_status pn_sha256(const char *text, pn_digest *out, pennon_error *error) {
    (void)text, (void)error;
    *out = (pn_digest){0};
    return PENNON_OK;
}

pennon_status pn_hmac_sha256(pn_bytes key, const char *text, pn_digest *out, pennon_error *error) {
    (void)key;
    return pn_sha256(text, out, error);
}

pennon_status pn_rsa_sign(const char *pem, const char *text, pn_arena *arena, pn_bytes *out,
                          pennon_error *error) {
    static const pn_digest zeros;
    (void)pem, (void)text, (void)arena, (void)error;
    *out = pn_digest_bytes(&zeros);
    return PENNON_OK;
}
