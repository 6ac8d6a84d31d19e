#include "exec/search/allowed.h"

#include "exec/pipeline.h"
#include "exec/prefetch/prefetch.h"
#include "exec/scan/scanner.h"
#include "exec/scan/span.h"

enum { TASK_ROWS = 65536 };

typedef struct finder {
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    pn_span uncut;
    pn_scan_prefetch *prefetch;
} finder;

/* Ranges may share a byte of the whole bitmap, so each task fills one of its own. */
typedef struct task {
    pn_range range;
    uint64_t rest; /* the rows from its first on */
    size_t count;
    uint8_t bits[TASK_ROWS / 8];
} task;

static bool cut_task(void *owner, void *untyped_task, size_t *bytes) {
    finder *self = owner;
    *bytes = 0;
    if (!self->uncut.rows) return false;
    ((task *)untyped_task)->rest = self->uncut.rows;
    ((task *)untyped_task)->range = pn_span_next(&self->uncut, TASK_ROWS);
    return true;
}

static pennon_status run_task(void *owner, void *worker, void *untyped_task, pennon_error *error) {
    const finder *self = owner;
    pn_scanner **scanner = worker;
    task *mine = untyped_task;
    pn_rows rows;
    if (!*scanner)
        PN_TRY(pn_scanner_create(self->run, self->snapshot, self->filter, scanner, error));
    pn_scan_prefetch_await(self->prefetch, mine->rest, mine->range.count);
    PN_TRY(pn_scanner_select(*scanner, mine->range, &rows, error));
    rows = pn_rows_from(rows, mine->range.first);
    if (!rows.picks && rows.count) pn_bitmap_fill(mine->bits, rows.first, rows.count, true);
    for (size_t i = 0; rows.picks && i < rows.count; i++)
        pn_bit_put(mine->bits, pn_rows_at(rows, i), true);
    mine->count = rows.count;
    return PENNON_OK;
}

static void release_worker(void *worker) { pn_scanner_close(*(pn_scanner **)worker); }

static pennon_status make_room(const pn_snapshot *snapshot, pn_allowed *out, pennon_error *error) {
    PN_TRY(pn_buffer_reset(&out->starts, snapshot->fragment_count * sizeof(uint64_t), error));
    uint64_t *starts = (uint64_t *)out->starts.data, bits = 0;
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        starts[i] = bits;
        bits += pn_round_up(snapshot->fragments[i].rows, 8);
    }
    PN_TRY(pn_buffer_append_zeros(&out->bits, bits / 8, error));
    out->set = (pn_place_set){starts, out->bits.data};
    return PENNON_OK;
}

pennon_status pn_allowed_find(pn_run *run, const pn_snapshot *snapshot, const pn_filter *filter,
                              const pn_range *ranges, size_t range_count, pn_allowed *out,
                              pennon_error *error) {
    static const pn_pipeline_ops ops = {.task_size = sizeof(task),
                                        .worker_size = sizeof(pn_scanner *),
                                        .cut = cut_task,
                                        .run = run_task,
                                        .release_worker = release_worker};
    *out = (pn_allowed){.starts.memory = run->context->memory, .bits.memory = run->context->memory};
    PN_TRY(make_room(snapshot, out, error));
    finder self = {run, snapshot, filter, .uncut = pn_span_over(ranges, range_count)};
    pn_pipeline *pipeline;
    PN_TRY(pn_pipeline_create(run, &ops, &self, &pipeline, error));
    pennon_status status = pn_scan_prefetch_start(run, snapshot, self.uncut, filter, NULL, false,
                                                  &self.prefetch, error);
    for (void *next; status == PENNON_OK &&
                     (status = pn_pipeline_next(pipeline, &next, error)) == PENNON_OK && next;) {
        const task *done = next;
        uint64_t start = out->set.starts[done->range.fragment - snapshot->fragments];
        if (done->count)
            pn_bitmap_copy(out->bits.data, start + done->range.first, done->bits, 0,
                           done->range.count);
        out->count += done->count;
        pn_scan_prefetch_pass(self.prefetch, done->rest - done->range.count);
    }
    pn_pipeline_close(pipeline);
    pn_scan_prefetch_close(self.prefetch);
    return status;
}

void pn_allowed_release(pn_allowed *allowed) {
    pn_buffer_release(&allowed->starts);
    pn_buffer_release(&allowed->bits);
}

void pn_allowed_list(const pn_allowed *allowed, const pn_snapshot *snapshot, uint64_t *out) {
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        const uint8_t *bits = allowed->set.bits + allowed->set.starts[i] / 8;
        for (size_t row = 0;
             (row = pn_bitmap_find(bits, row, fragment->rows, true)) < fragment->rows; row++)
            *out++ = pn_place_of(snapshot, (pn_address){fragment, (uint32_t)row});
    }
}
