#include "write/change/call.h"

static void update_counters(pn_change_call *call) {
    call->counters.bytes = call->progress.counters.bytes;
    if (!call->reading) return;
    call->counters.rows_scanned = call->reading->rows_scanned;
    call->counters.rows_to_scan = call->reading->rows_to_scan;
}

static int poll_caller(void *user, const pennon_write_counters *written) {
    (void)written;
    pn_change_call *call = user;
    update_counters(call);
    return call->options.poll(call->options.poll_user, &call->counters);
}

pennon_status pn_change_call_begin(pn_change_call *call, pennon_dataset *dataset,
                                   const pennon_change_options *options, pennon_dataset **out,
                                   pennon_error *error) {
    if (out) *out = NULL;
    *call = (pn_change_call){.counters = PENNON_CHANGE_COUNTERS_INIT, .out = out};
    pn_write_progress_begin(&call->progress);
    PN_TRY(pn_options_read(options, &call->options, sizeof call->options, error));
    if (call->options.compression > PENNON_COMPRESSION_SMALL)
        return pn_invalid(error, "%" PRIu64 " is no pennon_compression", call->options.compression);
    call->progress.poll = call->options.poll ? poll_caller : NULL;
    call->progress.user = call;
    return pn_target_of(dataset, &call->target, error);
}

pennon_status pn_change_call_end(pn_change_call *call, pennon_status status, pennon_error *error) {
    update_counters(call);
    if (status == PENNON_OK && call->options.counters)
        pn_results_write(call->options.counters, &call->counters, sizeof call->counters);
    pn_target_release(&call->target);
    return pn_write_progress_end(&call->progress, status, error);
}

pennon_status pn_change_call_run(pn_change_call *call, pn_rerun rerun, pennon_error *error) {
    rerun.change.tag = call->options.tag;
    return pn_run_until_committed(&call->target, &rerun, call->out, error);
}

pennon_status pn_change_call_scan(pn_change_call *call, const pn_table_request *request,
                                  pn_use_fn use, void *user, pennon_error *error) {
    pn_table_scan scan = {0};
    call->reading = &scan.run;
    pennon_status status = pn_table_scan_start(&scan, request, error);
    if (status == PENNON_OK) status = pn_table_scan_drain(&scan, use, user, error);
    update_counters(call);
    call->reading = NULL;
    pn_table_scan_release(&scan);
    return status;
}

pennon_status pn_change_call_bind_spec(const pn_change_call *call, pn_arena *arena, pn_bytes schema,
                                       uint32_t minor, pn_write_spec *out, pennon_error *error) {
    *out = (pn_write_spec){.file.is_small = call->options.compression == PENNON_COMPRESSION_SMALL};
    return pn_write_spec_bind(out, arena, schema, minor, error);
}
