/* General compression, as Lance frames it:
 *
 *   LZ4    u32 plain size, then a raw block
 *   zstd   u64 plain size, then a frame; old files have the bare frame, known by its magic */
#ifndef PN_ENCODING_COMPRESSION_H
#define PN_ENCODING_COMPRESSION_H

#include "base/buffer.h"

typedef enum pn_codec { PN_CODEC_LZ4 = 1, PN_CODEC_ZSTD = 2 } pn_codec;

/* One thread's decompression state, which is costly to make. It starts as {0}. */
typedef struct pn_inflater {
    struct ZSTD_DCtx_s *zstd;
} pn_inflater;

/* Appends the plain bytes to `out`. A size that the input could not expand to is refused before any
 * memory is taken, and so is one of 4 GiB or more. A bare frame may expand to 1 GiB. */
PN_STATUS pn_inflate(pn_inflater *inflater, pn_codec codec, pn_bytes framed, pn_buffer *out,
                     pennon_error *error);
void pn_inflater_release(pn_inflater *inflater);

/* The same for compression. */
typedef struct pn_deflater {
    struct ZSTD_CCtx_s *zstd;
} pn_deflater;

enum { PN_MOST_DEFLATED = 1 << 30 };

/* Appends the framed form of at most PN_MOST_DEFLATED bytes to `out`. */
PN_STATUS pn_deflate(pn_deflater *deflater, pn_codec codec, pn_bytes plain, pn_buffer *out,
                     pennon_error *error);
void pn_deflater_release(pn_deflater *deflater);

#endif
