#include "arrow/ipc/inflate.h"

#include <lz4frame.h>

#include "base/cursor.h"
#include "runtime/zstd_spares.h"

enum { FIRST_ROOM = 4 << 20 };

typedef enum progress { DAMAGED, WITHIN_FRAME, AFTER_FRAME } progress;

/* Takes some of `in`, and appends at most `room` bytes. */
typedef progress (*step_fn)(void *state, pn_cursor *in, pn_buffer *out, size_t room);

static progress step_lz4(void *state, pn_cursor *in, pn_buffer *out, size_t room) {
    size_t taken = in->left;
    const size_t result = LZ4F_decompress(state, pn_buffer_end(out), &room, in->next, &taken, NULL);
    if (LZ4F_isError(result)) return DAMAGED;
    pn_cursor_bytes(in, taken);
    out->size += room;
    return result ? WITHIN_FRAME : AFTER_FRAME;
}

static progress step_zstd(void *state, pn_cursor *in, pn_buffer *out, size_t room) {
    ZSTD_inBuffer from = {in->next, in->left, 0};
    ZSTD_outBuffer to = {pn_buffer_end(out), room, 0};
    const size_t result = ZSTD_decompressStream(state, &to, &from);
    if (ZSTD_isError(result)) return DAMAGED;
    pn_cursor_bytes(in, from.pos);
    out->size += to.pos;
    return result ? WITHIN_FRAME : AFTER_FRAME;
}

static pennon_status run_steps(step_fn step, void *state, pn_cursor in, uint64_t size,
                               pn_buffer *out, pennon_error *error) {
    for (const size_t start = out->size;;) {
        const size_t done = out->size - start, left = in.left,
                     room = pn_min(size - done, pn_max(done, FIRST_ROOM));
        PN_TRY(pn_buffer_reserve(out, room, error));
        const progress now = step(state, &in, out, room);
        if (now == AFTER_FRAME && out->size - start == size) return PENNON_OK;
        if (now == DAMAGED || (in.left == left && out->size - start == done))
            return pn_corrupt(error, "an Arrow buffer does not decompress");
    }
}

static pennon_status inflate_lz4(pn_cursor in, uint64_t size, pn_buffer *out, pennon_error *error) {
    LZ4F_dctx *state = NULL;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&state, LZ4F_VERSION)))
        return pn_out_of_memory(error);
    const pennon_status status = run_steps(step_lz4, state, in, size, out, error);
    LZ4F_freeDecompressionContext(state);
    return status;
}

static pennon_status inflate_zstd(pn_cursor in, uint64_t size, pn_buffer *out,
                                  pennon_error *error) {
    ZSTD_DCtx *state = pn_zstd_take();
    if (!state) return pn_out_of_memory(error);
    ZSTD_DCtx_reset(state, ZSTD_reset_session_only);
    const pennon_status status = run_steps(step_zstd, state, in, size, out, error);
    pn_zstd_give_back(state);
    return status;
}

pennon_status pn_ipc_inflate(uint64_t codec, pn_bytes stored, pn_buffer *out, pennon_error *error) {
    if (codec > PN_IPC_ZSTD)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "the Arrow data is compressed with neither LZ4 nor zstd");
    pn_cursor in = pn_cursor_over(stored);
    const uint64_t size = stored.size ? pn_cursor_u64le(&in) : 0;
    if (in.overrun) return pn_corrupt(error, "a compressed Arrow buffer has no size");
    if (size == 0) return PENNON_OK;
    if (size == UINT64_MAX) return pn_buffer_append(out, in.next, in.left, error);
    return (codec == PN_IPC_LZ4 ? inflate_lz4 : inflate_zstd)(in, size, out, error);
}
