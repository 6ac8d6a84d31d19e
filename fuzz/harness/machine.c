/* The rest of what the library would take from the machine: its environment, its cores, pauses, its
 * programs, which print the file "secrets/output", and libcrypto, in whose place signatures are
 * zeros. */
#include <stdlib.h>
#include <time.h>

#include "harness/sandbox.h"
#include "storage/cloud/crypto.h"
#include "storage/cloud/machine.h"

/* The machine's own credentials and proxies must not be seen. The choice of kernels stays. */
__attribute__((constructor)) static void replace_environment(void) {
    const char *simd = getenv("PENNON_SIMD"), *profile = getenv("LLVM_PROFILE_FILE");
    clearenv();
    setenv("HOME", TABLE_ROOT "/secrets", 1);
    setenv("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1", 1);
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

pennon_status pn_digest_of(pn_digest_kind kind, pn_bytes bytes, pn_digest *out,
                           pennon_error *error) {
    (void)kind, (void)bytes, (void)error;
    *out = (pn_digest){.size = 1};
    return PENNON_OK;
}

pennon_status pn_hmac_sha256(pn_bytes key, const char *text, pn_digest *out, pennon_error *error) {
    (void)key;
    return pn_digest_of(PN_SHA256, pn_bytes_of(text), out, error);
}

pennon_status pn_rsa_sign(const char *pem, const char *text, pn_arena *arena, pn_bytes *out,
                          pennon_error *error) {
    static const pn_digest zeros = {.size = 1};
    (void)pem, (void)text, (void)arena, (void)error;
    *out = pn_digest_bytes(&zeros);
    return PENNON_OK;
}

pennon_status pn_program_run(const pn_program *program, pn_text *output, pennon_error *error) {
    (void)program;
    const bundle_file *file = sandbox_find(TABLE_ROOT "/secrets/output");
    if (!file) return pn_fail(error, PENNON_STORAGE, "there is no such program");
    pn_text_add_bytes(output, file->content.data, file->content.size);
    return PENNON_OK;
}

void pn_private_file_replace(const char *path, const char *text) { (void)path, (void)text; }
