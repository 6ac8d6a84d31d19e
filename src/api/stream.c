/* Executing a plan as a stream, which is read here or through Arrow's stream interface. */
#include "api/plan.h"
#include "arrow/export.h"
#include "arrow/layouts.h"
#include "exec/operators/operator.h"
#include "plan/kind.h"
#include "plan/labels.h"

/* The handle and the exported Arrow stream each hold a reference. Only the reading thread touches
 * the producer, and `failure` until `has_failed` publishes it. */
struct pennon_stream {
    pn_refs refs;
    pennon_context *context;
    pennon_plan *plan; /* holds the splits */
    pn_query *query;
    pn_arena arena;
    pn_field schema;
    pn_type columns; /* of the producer's batches, before they are laid out */
    pn_run run;
    pn_plan_part part;
    pn_producer *producer; /* NULL before the first batch and after the last */
    bool has_ended;
    atomic_bool has_failed;
    pennon_error failure;
};

/* Takes the query, also when it fails. */
static pennon_status create(pennon_plan *plan, pn_query *query,
                            const pennon_execute_options *options, pennon_stream **out,
                            pennon_error *error) {
    pennon_stream *stream = *out = pn_calloc(1, sizeof *stream);
    if (!stream) {
        pn_query_release(query);
        return pn_out_of_memory(error);
    }
    stream->refs = 1;
    stream->plan = pn_plan_retain(plan);
    stream->query = query;
    stream->schema = query->schema;
    pennon_context *context = query->dataset ? query->dataset->snapshot->context : NULL;
    PN_TRY(pn_context_acquire(context, &stream->context, error));
    pn_run_init(&stream->run, stream->context, options);
    stream->run.batch_rows =
        options->batch_size ? pn_min(options->batch_size, INT64_MAX) : query->request.batch_rows;
    return PENNON_OK;
}

static void end_work(pennon_stream *stream) {
    stream->run.cancelled = true; /* or closing would wait for requests that are being retried */
    if (stream->producer) stream->producer->close(stream->producer);
    stream->producer = NULL;
    pn_run_end(&stream->run);
    stream->has_ended = true;
}

void pennon_stream_close(pennon_stream *stream) {
    if (!stream || !pn_refs_drop(&stream->refs)) return;
    end_work(stream);
    pn_arena_release(&stream->part.arena);
    pn_arena_release(&stream->arena);
    pn_query_release(stream->query);
    pennon_plan_close(stream->plan);
    pennon_context_close(stream->context);
    pn_free(stream);
}

static pennon_status hand_over(pennon_stream *stream, pennon_status status, pennon_stream **out) {
    if (status != PENNON_OK) pennon_stream_close(stream);
    *out = status == PENNON_OK ? stream : NULL;
    return status;
}

static pennon_status open_stream(pennon_plan *plan, const pennon_execute_options *given,
                                 pennon_stream **out, pennon_error *error) {
    pennon_execute_options options;
    PN_TRY(pn_options_read(given, &options, sizeof options, error));
    if (options.split && !options.has_split)
        return pn_invalid(error, "split is set, but has_split is not");
    PN_TRY(pn_layouts_check(options.layouts, error));
    const pn_splits *splits = NULL;
    if (options.has_split || !plan->query->dataset) PN_TRY(pn_plan_splits(plan, &splits, error));
    if (options.has_split) PN_TRY(pn_splits_check_index(splits, options.split, error));
    pn_query *query;
    PN_TRY(pn_plan_open(plan, &options, &query, error));
    PN_TRY(create(plan, query, &options, out, error));
    if (options.has_split)
        PN_TRY(pn_label_schema(plan, options.split, query->split_schema, &(*out)->arena,
                               &(*out)->schema, error));
    PN_TRY(pn_run_begin(&(*out)->run, query->dataset->snapshot, error));
    PN_TRY(pn_plan_part_init(&(*out)->part, query, splits,
                             options.has_split ? options.split : PN_ALL_SPLITS, error));
    (*out)->part.layouts = options.layouts;
    (*out)->columns = (*out)->schema.type;
    return pn_lay_out_schema(options.layouts, &(*out)->arena, &(*out)->schema, error);
}

pennon_status pennon_plan_execute(pennon_plan *plan, const pennon_execute_options *options,
                                  pennon_stream **out, pennon_error *error) {
    pennon_stream *stream = NULL;
    pennon_status status = open_stream(plan, options, &stream, error);
    return hand_over(stream, status, out);
}

/* A value can break the contract, and a file can go after the open. Both concern the version. */
static void name_version(pennon_stream *stream, pennon_status status) {
    pennon_error *error = &stream->failure;
    bool reads_table = stream->part.query != NULL;
    if (status == PENNON_SCHEMA_MISMATCH && reads_table)
        pn_error_prefix(error, "version %" PRIu64 " does not meet the declared schema",
                        stream->query->pin.version);
    if (status == PENNON_NOT_FOUND && reads_table)
        pn_error_set(error, status, PENNON_REASON_NONE,
                     "%s; version %" PRIu64 " needs it, and may have been cleaned up: open the "
                     "table again, and tag a version that has to last",
                     error->message, stream->query->pin.version);
}

pennon_status pennon_plan_count(pennon_plan *plan, const pennon_execute_options *options,
                                uint64_t *out, pennon_error *error) {
    *out = 0;
    pennon_stream *stream;
    PN_TRY(pennon_plan_execute(plan, options, &stream, error));
    const pn_cancel_scope *former = pn_cancel_scope_swap(&stream->run.cancel_scope);
    pennon_status status = pn_plan_part_count(&stream->part, &stream->run, out, &stream->failure);
    pn_cancel_scope_swap(former);
    name_version(stream, status);
    if (status != PENNON_OK && error) *error = stream->failure;
    pennon_stream_close(stream);
    return status;
}

static pennon_status open_final_step(pennon_plan *plan, struct ArrowArrayStream *inputs,
                                     size_t input_count, const pennon_finish_options *given,
                                     pennon_stream **out, pennon_error *error) {
    pennon_finish_options options;
    PN_TRY(pn_options_read(given, &options, sizeof options, error));
    const pn_splits *splits;
    PN_TRY(pn_plan_splits(plan, &splits, error));
    pn_query *query = plan->query;
    const pennon_execute_options sized = {.batch_size = options.batch_size};
    PN_TRY(create(plan, pn_query_retain(query), &sized, out, error));
    struct ArrowArrayStream **by_split;
    PN_TRY(pn_match_outputs(plan, inputs, input_count, &options, &(*out)->arena, &by_split, error));
    pn_run *run = &(*out)->run;
    pn_producer **chain = &(*out)->producer;
    PN_TRY(pn_outputs_start(run, query->split_schema, by_split, splits->count, chain, error));
    return query->kind->finish ? query->kind->finish(query, splits, run, chain, error) : PENNON_OK;
}

pennon_status pennon_plan_finish(pennon_plan *plan, struct ArrowArrayStream *inputs,
                                 size_t input_count, pennon_stream **out, pennon_error *error) {
    return pennon_plan_finish_with(plan, inputs, input_count, NULL, out, error);
}

pennon_status pennon_plan_finish_with(pennon_plan *plan, struct ArrowArrayStream *inputs,
                                      size_t input_count, const pennon_finish_options *options,
                                      pennon_stream **out, pennon_error *error) {
    pennon_stream *stream = NULL;
    pennon_status status = open_final_step(plan, inputs, input_count, options, &stream, error);
    for (size_t i = 0; i < input_count; i++) {
        if (inputs[i].release) inputs[i].release(&inputs[i]);
    }
    return hand_over(stream, status, out);
}

pennon_status pennon_stream_schema(const pennon_stream *stream, struct ArrowSchema *out,
                                   pennon_error *error) {
    return pn_export_field(&stream->schema, out, error);
}

static pennon_status read_batch(pennon_stream *stream, struct ArrowArray *out,
                                pennon_error *error) {
    PN_TRY(pn_run_check(&stream->run, error));
    if (!stream->producer)
        PN_TRY(stream->query->kind->start(&stream->part, &stream->run, &stream->producer, error));
    pn_array batch = {0};
    pennon_status status = stream->producer->next(stream->producer, &batch, error);
    if (status == PENNON_OK && batch.length)
        status = pn_lay_out(stream->part.layouts, &stream->columns, &batch, error);
    if (status == PENNON_OK && batch.length) status = pn_export_array(&batch, out, error);
    pn_array_release(&batch);
    return status;
}

pennon_status pennon_stream_next(pennon_stream *stream, struct ArrowArray *out,
                                 pennon_error *error) {
    *out = (struct ArrowArray){0};
    if (!stream->has_ended) {
        const pn_cancel_scope *former = pn_cancel_scope_swap(&stream->run.cancel_scope);
        pennon_status status = read_batch(stream, out, &stream->failure);
        pn_cancel_scope_swap(former);
        name_version(stream, status);
        if (out->release) {
            stream->run.rows_returned += (uint64_t)out->length;
        } else {
            end_work(stream);
        }
        if (status != PENNON_OK) atomic_store(&stream->has_failed, true);
    }
    return pennon_stream_status(stream, error);
}

void pennon_stream_cancel(pennon_stream *stream) { atomic_store(&stream->run.cancelled, true); }

void pennon_stream_counters(const pennon_stream *stream, pennon_counters *out) {
    pennon_counters counters = pn_run_counters(&stream->run);
    pn_results_write(out, &counters, sizeof counters);
}

pennon_status pennon_stream_status(const pennon_stream *stream, pennon_error *error) {
    if (!atomic_load(&stream->has_failed)) return PENNON_OK;
    if (error) *error = stream->failure;
    return stream->failure.status;
}

static int exported_schema(struct ArrowArrayStream *exported, struct ArrowSchema *out) {
    return pn_status_errno(pennon_stream_schema(exported->private_data, out, NULL));
}

static int exported_next(struct ArrowArrayStream *exported, struct ArrowArray *out) {
    return pn_status_errno(pennon_stream_next(exported->private_data, out, NULL));
}

static const char *exported_error(struct ArrowArrayStream *exported) {
    const pennon_stream *stream = exported->private_data;
    return atomic_load(&stream->has_failed) ? stream->failure.message : NULL;
}

static void exported_release(struct ArrowArrayStream *exported) {
    pennon_stream *stream = exported->private_data;
    exported->release = NULL;
    end_work(stream);
    pennon_stream_close(stream);
}

void pennon_stream_export(pennon_stream *stream, struct ArrowArrayStream *out) {
    pn_refs_add(&stream->refs);
    *out = (struct ArrowArrayStream){exported_schema, exported_next, exported_error,
                                     exported_release, stream};
}
