#include "exec/join/join.h"

#include "exec/final_step.h"
#include "exec/scan/take.h"
#include "plan/explain.h"

/* A take, with the rows that it reads. */
typedef struct winners {
    pn_operator relay;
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

static pennon_status start_take(pn_run *run, const pennon_join *join, pn_buffer *rows,
                                pn_producer **out, pennon_error *error) {
    const pn_take take = {.snapshot = join->output->dataset->snapshot,
                          .projection = &join->output->projection,
                          .row_count = rows->size / sizeof(pn_address),
                          .rows = (const pn_address *)rows->data,
                          .batch_rows = join->output->request.batch_rows};
    PN_TRY(pn_take_start(run, &take, out, error));
    winners *stage = pn_operator_add(sizeof *stage, (pn_producer){next_batch, close_winners}, out);
    if (!stage) return pn_out_of_memory(error);
    stage->rows = *rows;
    *rows = (pn_buffer){0};
    return PENNON_OK;
}

pennon_status pn_join_start(pn_run *run, const pennon_join *join, pn_producer **out,
                            pennon_error *error) {
    *out = NULL;
    pn_buffer rows = {.memory = run->context->memory};
    pennon_status status = join->has_entities ? pn_search_point_in_time(run, join, &rows, error)
                                              : pn_search_latest(run, join, &rows, error);
    if (status == PENNON_OK) status = start_take(run, join, &rows, out, error);
    pn_buffer_release(&rows);
    return status;
}

static void explain_entities(const pennon_join *join, pn_text *out) {
    pn_explain_line(out, "entities");
    pn_text_format(out, "%zu, with %zu distinct key%s", join->entities.entity_count,
                   join->entities.keys.count, join->entities.keys.count == 1 ? "" : "s");
    if (join->ttl == PN_FOREVER) return;
    pn_explain_line(out, "ttl");
    pn_text_format(out, "%" PRIu64, (uint64_t)(join->ttl / PN_NANOS_PER_SECOND));
    uint64_t fraction = (uint64_t)(join->ttl % PN_NANOS_PER_SECOND);
    if (fraction) pn_text_format(out, ".%09" PRIu64, fraction);
    pn_text_add(out, " s");
}

pennon_status pn_join_explain(const pennon_join *join, pn_text *out, pennon_error *error) {
    const char *const *names = join->search->request.selection.columns;
    pn_explain_source(join->has_entities ? "point-in-time join" : "latest rows", join->output, out);
    pn_explain_line(out, "keys");
    if (join->key_count == 0) pn_text_add(out, "none");
    for (size_t i = 0; i < join->key_count; i++)
        pn_text_format(out, "%s%s", i ? ", " : "", names[PN_SEARCH_KEYS + i]);
    pn_explain_line(out, "newest by");
    pn_text_add(out, names[PN_SEARCH_TIME]);
    if (join->has_created)
        pn_text_format(out, ", then %s%s", names[PN_SEARCH_KEYS + join->key_count],
                       join->created_by_entity_time ? " (not after the entity's time)" : "");
    pn_text_add(out, ", then table order");
    if (join->has_entities) explain_entities(join, out);
    return pn_explain_work(join->search, out, error);
}
