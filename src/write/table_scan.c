#include "write/table_scan.h"

#include "exec/scan/take.h"
#include "plan/kind.h"

static int ask_outer_scope(void *user, const pennon_counters *counters) {
    (void)counters;
    const pn_cancel_scope *former = pn_cancel_scope_swap(((pn_table_scan *)user)->outer);
    const bool stops = pn_cancel_scope_check(NULL) != PENNON_OK;
    pn_cancel_scope_swap(former);
    return stops;
}

/* The query only tells a part which table it is of. */
static pennon_status begin(pn_table_scan *self, const pn_table_request *request,
                           pennon_error *error) {
    pennon_dataset *dataset;
    PN_TRY(pn_dataset_create(request->table, NULL, &dataset, error));
    const pennon_status status = pn_query_create(dataset, &pn_scan_kind, &self->query, error);
    pennon_dataset_close(dataset);
    PN_TRY(status);
    self->outer = pn_cancel_scope_current();
    pn_run_init(&self->run, request->table->context,
                &(pennon_execute_options){.poll = ask_outer_scope, .poll_user = self});
    self->projection.stored = self->projection.output = (pn_field){
        .name = "",
        .id = PN_NO_FIELD_ID,
        .type = {PN_STRUCT, .child_count = request->column_count, .children = request->columns}};
    PN_TRY(pn_query_check_columns(self->query, request->columns, request->column_count, error));
    return pn_run_begin(&self->run, request->table, error);
}

static pennon_status start_scan(pn_table_scan *self, const pn_table_request *request,
                                pennon_error *error) {
    pn_query *query = self->query;
    if (request->filter) {
        PN_TRY(pn_filter_bind_to_table(request->filter, query->pin.schema, &query->filter, error));
        PN_TRY(pn_query_check_columns(query, query->filter->columns, query->filter->column_count,
                                      error));
    }
    PN_TRY(pn_plan_part_init(&self->part, query, NULL, PN_ALL_SPLITS, error));
    self->part.ranges = request->ranges;
    self->part.range_count = request->range_count;
    pn_scan scan;
    PN_TRY(
        pn_plan_part_scan(&self->part, &self->run, &self->projection, query->filter, &scan, error));
    scan.batch_rows = request->batch_rows;
    scan.refiner = request->refiner;
    return pn_scan_start(&self->run, &scan, &self->producer, error);
}

pennon_status pn_table_scan_start(pn_table_scan *self, const pn_table_request *request,
                                  pennon_error *error) {
    PN_TRY(begin(self, request, error));
    const pn_cancel_scope *former = pn_cancel_scope_swap(&self->run.cancel_scope);
    const pennon_status status = start_scan(self, request, error);
    pn_cancel_scope_swap(former);
    return status;
}

pennon_status pn_table_take_start(pn_table_scan *self, const pn_table_request *request,
                                  const pn_address *rows, size_t count, pennon_error *error) {
    PN_TRY(begin(self, request, error));
    const pn_take take = {request->table, &self->projection, count, rows, request->batch_rows};
    const pn_cancel_scope *former = pn_cancel_scope_swap(&self->run.cancel_scope);
    const pennon_status status = pn_take_start(&self->run, &take, &self->producer, error);
    pn_cancel_scope_swap(former);
    return status;
}

pennon_status pn_table_scan_next(pn_table_scan *self, pn_array *batch, pennon_error *error) {
    pn_array_release(batch);
    PN_TRY(pn_cancel_scope_check(error));
    const pn_cancel_scope *former = pn_cancel_scope_swap(&self->run.cancel_scope);
    const pennon_status status = self->producer->next(self->producer, batch, error);
    pn_cancel_scope_swap(former);
    return status;
}

pennon_status pn_table_scan_drain(pn_table_scan *self, pn_use_fn use, void *user,
                                  pennon_error *error) {
    pn_array batch = {0};
    pennon_status status = pn_table_scan_next(self, &batch, error);
    while (status == PENNON_OK && batch.length) {
        status = use(user, &batch, error);
        if (status == PENNON_OK) status = pn_table_scan_next(self, &batch, error);
    }
    pn_array_release(&batch);
    return status;
}

void pn_table_scan_release(pn_table_scan *self) {
    self->run.cancelled = true; /* or closing would wait for requests that are being retried */
    if (self->producer) self->producer->close(self->producer);
    if (self->run.context) pn_run_end(&self->run);
    pn_arena_release(&self->part.arena);
    pn_query_release(self->query);
    memset(self, 0, sizeof *self);
}
