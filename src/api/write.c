/* The calls that write rows. Each has an error of its own, since the layers below read theirs. */
#include "pennon/write.h"

#include "arrow/import.h"
#include "write/job.h"
#include "write/new_rows.h"

/* One call that takes rows. */
typedef struct write_call {
    pennon_error error;
    pn_arena arena;
    pn_input input;
    pn_target target;
    pn_write_progress progress;
} write_call;

static pennon_status pass_on(pennon_status status, const pennon_error *ours, pennon_error *theirs) {
    if (status != PENNON_OK && theirs) *theirs = *ours;
    return status;
}

/* The data is taken first, so that it is released whatever fails. */
static pennon_status begin_call(write_call *call, struct ArrowArrayStream *data, const void *given,
                                void *options, size_t options_size) {
    *call = (write_call){0};
    pn_write_progress_begin(&call->progress);
    PN_TRY(pn_input_open(&call->input, data, &call->error));
    return pn_options_read(given, options, options_size, &call->error);
}

static pennon_status end_call(write_call *call, pennon_status status, pennon_error *error) {
    status = pn_write_progress_end(&call->progress, status, &call->error);
    pn_input_release(&call->input);
    pn_target_release(&call->target);
    pn_arena_release(&call->arena);
    return pass_on(status, &call->error, error);
}

static pennon_status read_settings(const pennon_write_options *options, pn_change *change,
                                   pn_write_spec *spec, pennon_error *error) {
    if (options->mode > PENNON_WRITE_OVERWRITE)
        return pn_invalid(error, "%" PRIu64 " is no pennon_write_mode", options->mode);
    if (options->compression > PENNON_COMPRESSION_SMALL)
        return pn_invalid(error, "%" PRIu64 " is no pennon_compression", options->compression);
    const char *format = options->file_format;
    if (format && strcmp(format, "2.1") != 0 && strcmp(format, "2.2") != 0)
        return pn_unsupported(error, PENNON_REASON_FILE_VERSION,
                              "Pennon writes the file formats 2.1 and 2.2, not '%s'", format);
    *change = (pn_change){.operation = pn_operation_of_mode((pennon_write_mode)options->mode),
                          .tag = options->tag,
                          .has_stable_row_ids = options->has_stable_row_ids != 0,
                          .minor = format ? (uint32_t)(format[2] - '0') : 0};
    *spec = (pn_write_spec){.most_rows = options->max_rows_per_file,
                            .most_bytes = options->max_bytes_per_file,
                            .file.is_small = options->compression == PENNON_COMPRESSION_SMALL};
    return PENNON_OK;
}

/* A catalog gets a new name only for a schema that can be stored. */
static pennon_status find_table(const char *uri, const pennon_write_options *options,
                                const pn_field *schema, uint32_t minor, pn_target *out,
                                pennon_error *error) {
    if (!uri && !options->catalog) return pn_invalid(error, "the table's location is NULL");
    if (uri && (options->catalog || options->table_id_count))
        return pn_invalid(error, "give a table's location, or a catalog and its name, not both");
    const pennon_open_options open = {.context = options->context,
                                      .branch = options->branch,
                                      .storage_options = options->storage_options,
                                      .storage_option_count = options->storage_option_count,
                                      .catalog = options->catalog,
                                      .table_id = options->table_id,
                                      .table_id_count = options->table_id_count};
    const bool may_be_new = options->catalog && !options->branch;
    const bool is_storable =
        may_be_new && pn_new_rows_check_schema(schema, minor, error) == PENNON_OK;
    const pennon_status status = pn_target_locate(uri, &open, is_storable, out, error);
    if (status == PENNON_NOT_FOUND && may_be_new && !is_storable)
        PN_TRY(pn_new_rows_check_schema(schema, minor, error));
    PN_TRY(status);
    return pn_target_read_latest(out, error);
}

/* *out is NULL if the options have no schema. */
static pennon_status import_schema(const pennon_write_options *options, pn_arena *arena,
                                   const pn_field **out, pennon_error *error) {
    *out = NULL;
    if (!options->schema) return PENNON_OK;
    pn_field *schema = PN_NEW(arena, pn_field, 1);
    if (!schema) return pn_out_of_memory(error);
    *out = schema;
    return pn_import_plain_schema(arena, options->schema, schema, error);
}

/* To the table of `dataset`, or if that is NULL to the one that `uri` or the options name. */
static pennon_status write_rows(write_call *call, const char *uri, pennon_dataset *dataset,
                                const pennon_write_options *options, pennon_dataset **out) {
    pennon_error *error = &call->error;
    call->progress.poll = options->poll;
    call->progress.user = options->poll_user;
    pn_change change;
    pn_write_spec spec;
    const pn_field *schema;
    PN_TRY(read_settings(options, &change, &spec, error));
    PN_TRY(import_schema(options, &call->arena, &schema, error));
    if (!schema) schema = &call->input.given;
    PN_TRY(dataset ? pn_target_of(dataset, &call->target, error)
                   : find_table(uri, options, schema, change.minor, &call->target, error));
    PN_TRY(pn_new_rows_prepare(&call->target, schema, &call->arena, &change, &spec, error));
    return pn_new_rows_commit(&call->target, change, &spec, &call->input, &call->progress, out,
                              error);
}

pennon_status pennon_write(const char *uri, struct ArrowArrayStream *data,
                           const pennon_write_options *options, pennon_dataset **out,
                           pennon_error *error) {
    if (out) *out = NULL;
    write_call call;
    pennon_write_options ours;
    pennon_status status = begin_call(&call, data, options, &ours, sizeof ours);
    if (status == PENNON_OK) status = write_rows(&call, uri, NULL, &ours, out);
    return end_call(&call, status, error);
}

static bool names_table(const pennon_write_options *options) {
    return options->context || options->schema || options->branch || options->file_format ||
           options->has_stable_row_ids || options->storage_option_count || options->catalog ||
           options->table_id_count;
}

pennon_status pennon_dataset_append(pennon_dataset *dataset, struct ArrowArrayStream *data,
                                    const pennon_write_options *options, pennon_dataset **out,
                                    pennon_error *error) {
    if (out) *out = NULL;
    write_call call;
    pennon_write_options ours;
    pennon_status status = begin_call(&call, data, options, &ours, sizeof ours);
    if (status == PENNON_OK && (ours.mode > PENNON_WRITE_APPEND || names_table(&ours)))
        status = pn_invalid(&call.error, "a dataset's append takes only a tag, the compression, "
                                         "the limits on files and a poll");
    ours.mode = PENNON_WRITE_APPEND;
    if (status == PENNON_OK) status = write_rows(&call, NULL, dataset, &ours, out);
    return end_call(&call, status, error);
}

static pn_pin pin_of(const pn_target *target) {
    pn_pin pin = {.uri = target->branch.uri,
                  .branch = target->branch.name,
                  .version = target->base ? target->base->version : 0,
                  .digest = target->base ? target->base->digest : 0};
    if (!target->entry) {
        pin.options = pn_store_options(target->branch.store, &pin.option_count);
        return pin;
    }
    pin.options = target->entry->options.items;
    pin.option_count = target->entry->options.count;
    pin.table_id = target->entry->id;
    pin.catalog = target->entry->catalog;
    pn_refs_add(&pin.catalog->refs);
    return pin;
}

static pennon_status begin_job(pennon_write_job *job, const char *uri,
                               const pennon_write_options *options, pennon_error *error) {
    const pn_field *schema;
    PN_TRY(read_settings(options, &job->change, &job->spec, error));
    PN_TRY(import_schema(options, &job->arena, &schema, error));
    job->mode = (pennon_write_mode)options->mode;
    job->target = PN_NEW(&job->arena, pn_target, 1);
    if (options->tag) job->change.tag = pn_arena_strdup(&job->arena, options->tag);
    if (!job->target || (options->tag && !job->change.tag)) return pn_out_of_memory(error);
    PN_TRY(find_table(uri, options, schema, job->change.minor, job->target, error));
    job->pin = pin_of(job->target);
    return pn_new_rows_prepare(job->target, schema, &job->arena, &job->change, &job->spec, error);
}

pennon_status pennon_write_begin(const char *uri, const pennon_write_options *options,
                                 pennon_write_job **out, pennon_error *error) {
    *out = NULL;
    pennon_write_options ours;
    PN_TRY(pn_options_read(options, &ours, sizeof ours, error));
    pennon_write_job *job = pn_calloc(1, sizeof *job);
    if (!job) return pn_out_of_memory(error);
    pennon_error own;
    const pennon_status status = begin_job(job, uri, &ours, &own);
    if (status == PENNON_OK) {
        *out = job;
    } else {
        pennon_write_job_close(job);
    }
    return pass_on(status, &own, error);
}

pennon_status pennon_write_job_write(pennon_write_job *job, struct ArrowArrayStream *data,
                                     const pennon_job_options *options, pennon_write_part **out,
                                     pennon_error *error) {
    *out = NULL;
    write_call call;
    pennon_job_options ours;
    pennon_status status = begin_call(&call, data, options, &ours, sizeof ours);
    pennon_write_part *part = pn_calloc(1, sizeof *part);
    if (!part) status = pn_out_of_memory(&call.error);
    if (status == PENNON_OK) {
        call.progress.poll = ours.poll;
        call.progress.user = ours.poll_user;
        status = pn_job_write(job, &ours, &call.input, &call.progress, part, &call.error);
    }
    if (status == PENNON_OK) {
        *out = part;
    } else {
        pennon_write_part_close(part);
    }
    return end_call(&call, status, error);
}

pennon_status pennon_write_job_commit(pennon_write_job *job, const pennon_write_part *const *parts,
                                      size_t part_count, const pennon_job_options *options,
                                      pennon_dataset **out, pennon_error *error) {
    if (out) *out = NULL;
    pennon_job_options ours;
    PN_TRY(pn_options_read(options, &ours, sizeof ours, error));
    pennon_error own;
    pn_write_progress progress;
    pn_write_progress_begin(&progress);
    progress.poll = ours.poll;
    progress.user = ours.poll_user;
    const pennon_status status = pn_job_commit(job, &ours, parts, part_count, out, &own);
    return pass_on(pn_write_progress_end(&progress, status, &own), &own, error);
}

pennon_status pennon_write_job_discard(pennon_write_job *job, const pennon_write_part *const *parts,
                                       size_t part_count, const pennon_job_options *options,
                                       pennon_error *error) {
    pennon_job_options ours;
    PN_TRY(pn_options_read(options, &ours, sizeof ours, error));
    pennon_error own;
    return pass_on(pn_job_discard(job, &ours, parts, part_count, &own), &own, error);
}
