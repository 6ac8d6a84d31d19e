#include "exec/run.h"

#include "base/cpu.h"
#include "exec/batch.h"
#include "storage/range_cache.h"

static void poll_host(void *user) {
    pn_run *run = user;
    uint64_t now = pn_clock_ns();
    if (now < run->next_poll_ns) return;
    bool is_first = run->next_poll_ns == 0; /* a short read never polls */
    run->next_poll_ns = now + PN_POLL_NS;
    if (is_first) return;
    const pennon_counters counters = pn_run_counters(run);
    const pn_cancel_scope *former =
        pn_cancel_scope_swap(NULL); /* for calls that the host makes in turn */
    if (run->poll(run->poll_user, &counters) != 0) run->cancelled = true;
    pn_cancel_scope_swap(former);
}

void pn_run_init(pn_run *run, pennon_context *context, const pennon_execute_options *options) {
    size_t threads = context->threads;
    *run = (pn_run){
        .context = context,
        .threads = options->threads ? pn_min(options->threads, threads) : threads,
        .inflated =
            PN_INFLATED_SET_INIT(pn_max(context->memory_bytes / 4 * 3, PN_MOST_BATCH_BYTES)),
        .cancel_scope = {&run->cancelled, options->poll ? poll_host : NULL, run},
        .poll = options->poll,
        .poll_user = options->poll_user,
    };
}

pennon_status pn_run_begin(pn_run *run, const pn_snapshot *snapshot, pennon_error *error) {
    if (run->range_cache || !snapshot->has_remote_files) return PENNON_OK;
    run->fork_generation = pn_fork_generation();
    run->range_cache = pn_range_cache_create(run->context);
    return run->range_cache ? PENNON_OK : pn_out_of_memory(error);
}

void pn_run_end(pn_run *run) {
    if (run->fork_generation == pn_fork_generation()) pn_range_cache_close(run->range_cache);
    run->range_cache = NULL;
    pn_spill_release(&run->inflated.spill);
    pn_index_matches_close(run->index_matches);
    run->index_matches = NULL;
}

void pn_run_workspace(pn_run *run, pn_workspace *work) {
    pn_workspace_init(work, run->context->memory);
    work->traffic.range_cache = run->range_cache;
    work->inflated.set = &run->inflated;
}

pennon_status pn_run_check(pn_run *run, pennon_error *error) {
    if (run->range_cache && run->fork_generation != pn_fork_generation())
        return pn_began_before_fork(error);
    if (run->poll && !run->cancelled && !pn_is_pool_thread()) poll_host(run);
    return run->cancelled ? pn_cancelled(error) : PENNON_OK;
}

void pn_run_collect(pn_run *run, pn_workspace *work) {
    atomic_fetch_add_explicit(&run->bytes_read, work->traffic.bytes, memory_order_relaxed);
    atomic_fetch_add_explicit(&run->requests, work->traffic.requests, memory_order_relaxed);
    atomic_fetch_add_explicit(&run->rows_decoded, work->rows_decoded, memory_order_relaxed);
    work->traffic.bytes = work->traffic.requests = work->rows_decoded = 0;
}

pennon_counters pn_run_counters(const pn_run *run) {
    return (pennon_counters){
        .struct_size = sizeof(pennon_counters),
        .bytes_read = run->bytes_read,
        .requests = run->requests,
        .rows_decoded = run->rows_decoded,
        .rows_returned = run->rows_returned,
        .rows_scanned = run->rows_scanned,
        .rows_to_scan = run->rows_to_scan,
        .partitions_probed = run->partitions_probed,
        .codes_scored = run->codes_scored,
        .blocks_scored = run->blocks_scored,
        .blocks_skipped = run->blocks_skipped,
    };
}

pennon_status pn_producer_drain(pn_run *run, pn_producer *producer, pn_batch_fn use, void *user,
                                pennon_error *error) {
    pennon_status status = PENNON_OK;
    for (size_t length = 1; status == PENNON_OK && length;) {
        pn_array batch = {0};
        status = producer->next(producer, &batch, error);
        length = batch.length;
        if (status == PENNON_OK && length) status = use(user, &batch, error);
        pn_array_release(&batch);
    }
    /* Or closing would wait for requests that are being retried. */
    if (status != PENNON_OK && !pn_is_batch_full(status, error)) run->cancelled = true;
    producer->close(producer);
    return status;
}
