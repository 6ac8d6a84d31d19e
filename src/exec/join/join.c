#include "exec/join/join.h"

#include "exec/operators/operator.h"
#include "exec/scan/take.h"

/* A take, with the rows that it reads. */
typedef struct winners {
    pn_operator base;
    pn_buffer rows;
} winners;

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    pn_producer *take = ((pn_operator *)producer)->input;
    return take->next(take, batch, error);
}

static void close_winners(pn_producer *producer) {
    pn_buffer rows = ((winners *)producer)->rows;
    pn_operator_close(producer);
    pn_buffer_release(&rows);
}

static pennon_status start_take(pn_run *run, const pn_join *join, const pn_projection *output,
                                pn_buffer *rows, pn_producer **out, pennon_error *error) {
    const pn_take take = {.snapshot = join->snapshot,
                          .projection = output,
                          .row_count = rows->size / sizeof(pn_address),
                          .rows = (const pn_address *)rows->data,
                          .batch_rows = run->batch_rows};
    PN_TRY(pn_take_start(run, &take, out, error));
    winners *self = pn_operator_add(sizeof *self, (pn_producer){next_batch, close_winners}, out);
    if (!self) return pn_out_of_memory(error);
    self->rows = *rows;
    *rows = (pn_buffer){0};
    return PENNON_OK;
}

pennon_status pn_join_start(pn_run *run, const pn_join *join, const pn_scan *scan,
                            const pn_projection *output, pn_producer **out, pennon_error *error) {
    *out = NULL;
    pn_buffer rows = {.memory = run->context->memory};
    pennon_status status = (join->entities ? pn_find_rows_in_time
                                           : pn_find_latest_rows)(run, join, scan, &rows, error);
    if (status == PENNON_OK) status = start_take(run, join, output, &rows, out, error);
    pn_buffer_release(&rows);
    return status;
}
