/* zstd's contexts, kept between uses. Making one asks the CPU for its features, which a virtual
 * machine answers only after tens of microseconds: far longer than a small frame takes. */
#ifndef PN_RUNTIME_ZSTD_SPARES_H
#define PN_RUNTIME_ZSTD_SPARES_H

#include <zstd.h>

/* NULL when memory runs out. */
ZSTD_DCtx *pn_zstd_take(void);
/* Accepts NULL, and a context that was left in the middle of a frame. */
void pn_zstd_give_back(ZSTD_DCtx *zstd);

#endif
