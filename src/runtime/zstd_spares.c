#include "runtime/zstd_spares.h"

#include <stdatomic.h>

/* A context that has streamed holds its window too, and is not worth that much memory. */
enum { SPARES = 16, MOST_KEPT_BYTES = 256 << 10 };

/* Without a lock, so that a forked child finds them usable. */
static _Atomic(ZSTD_DCtx *) spares[SPARES];

ZSTD_DCtx *pn_zstd_take(void) {
    for (size_t i = 0; i < SPARES; i++) {
        ZSTD_DCtx *zstd = atomic_load(&spares[i]) ? atomic_exchange(&spares[i], NULL) : NULL;
        if (zstd) return zstd;
    }
    return ZSTD_createDCtx();
}

void pn_zstd_give_back(ZSTD_DCtx *zstd) {
    if (!zstd) return;
    ZSTD_DCtx_reset(zstd, ZSTD_reset_session_and_parameters);
    for (size_t i = 0; i < SPARES && ZSTD_sizeof_DCtx(zstd) <= MOST_KEPT_BYTES; i++) {
        ZSTD_DCtx *none = NULL;
        if (atomic_compare_exchange_strong(&spares[i], &none, zstd)) return;
    }
    ZSTD_freeDCtx(zstd);
}

__attribute__((destructor)) static void free_spares(void) {
    for (size_t i = 0; i < SPARES; i++) ZSTD_freeDCtx(atomic_exchange(&spares[i], NULL));
}
