#include "write/job.h"

#include <stdlib.h>

#include "arrow/export.h"
#include "plan/guards.h"

const pn_operation *pn_operation_of_mode(pennon_write_mode mode) {
    if (mode == PENNON_WRITE_CREATE) return &pn_create_operation;
    return mode == PENNON_WRITE_APPEND ? &pn_append_operation : &pn_overwrite_operation;
}

void pennon_write_job_close(pennon_write_job *job) {
    if (!job) return;
    if (job->target) pn_target_release(job->target);
    pennon_catalog_close(job->pin.catalog);
    pn_arena_release(&job->arena);
    pn_free(job);
}

pennon_status pennon_write_job_schema(const pennon_write_job *job, struct ArrowSchema *out,
                                      pennon_error *error) {
    return pn_export_field(&job->spec.table, out, error);
}

uint64_t pennon_write_part_rows(const pennon_write_part *part) {
    uint64_t rows = 0;
    for (size_t i = 0; i < pn_fragments_count(&part->fragments); i++)
        rows += pn_fragments_items(&part->fragments)[i].rows;
    return rows;
}

void pennon_write_part_close(pennon_write_part *part) {
    if (!part) return;
    pn_fragments_release(&part->fragments);
    pn_free(part);
}

static bool keeps_target(const pennon_write_job *job, const pennon_job_options *options) {
    return job->target && !options->context && !options->storage_option_count &&
           !(job->pin.catalog && options->catalog);
}

static pennon_status locate_anew(const pennon_write_job *job, const pennon_job_options *options,
                                 pn_arena *scratch, pn_target *out, pennon_error *error) {
    const pn_pin *pin = &job->pin;
    pn_option_list given = {options->storage_options, options->storage_option_count}, merged;
    PN_TRY(pn_options_copy(scratch, given, &given, error));
    const pennon_execute_options caller = {.storage_options = given.items,
                                           .storage_option_count = given.count,
                                           .catalog = options->catalog};
    PN_TRY(
        pn_plan_storage_options(pin, "job", job->target != NULL, &caller, scratch, &merged, error));
    const pennon_open_options open = {
        .context =
            job->target && !options->context ? job->target->branch.context : options->context,
        .branch = pin->branch,
        .storage_options = merged.items,
        .storage_option_count = merged.count,
        .catalog = pin->catalog && options->catalog ? options->catalog : pin->catalog,
        .table_id = pin->table_id.parts,
        .table_id_count = pin->table_id.count,
    };
    return pn_target_locate(open.catalog ? NULL : pin->uri, &open, false, out, error);
}

pennon_status pn_job_find_target(const pennon_write_job *job, const pennon_job_options *options,
                                 pn_target *own, const pn_target **out, pennon_error *error) {
    *out = keeps_target(job, options) ? job->target : own;
    if (*out != own) return PENNON_OK;
    pn_arena scratch = {0};
    const pennon_status status = locate_anew(job, options, &scratch, own, error);
    pn_arena_release(&scratch);
    return status;
}

pennon_status pn_job_write(const pennon_write_job *job, const pennon_job_options *options,
                           pn_input *input, pn_write_progress *progress, pennon_write_part *part,
                           pennon_error *error) {
    part->job = pn_uuid_print(job->change.uuid);
    pn_target own = {0};
    const pn_target *target;
    pennon_status status = pn_job_find_target(job, options, &own, &target, error);
    if (status == PENNON_OK)
        status = pn_fragments_write(target, &job->spec, input, progress, &part->fragments, error);
    pn_target_release(&own);
    return status;
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static pennon_status check_parts(const pennon_write_job *job, const pennon_write_part *const *parts,
                                 size_t count, pn_arena *arena, pennon_error *error) {
    const pn_uuid_text id = pn_uuid_print(job->change.uuid);
    const char **ids = PN_NEW(arena, const char *, count);
    if (!ids) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        if (!parts || !parts[i]) return pn_invalid(error, "part %zu is NULL", i);
        if (strcmp(parts[i]->job.text, id.text) != 0)
            return pn_invalid(error, "part %zu is of another job: %s, not %s", i,
                              parts[i]->job.text, id.text);
        const pn_fragments *fragments = &parts[i]->fragments;
        if (pn_fragments_count(fragments) && !pn_fragments_suit(fragments, &job->spec))
            return pn_invalid(error, "part %zu does not have the job's columns", i);
        ids[i] = fragments->id.text;
    }
    qsort(ids, count, sizeof *ids, compare_texts);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(ids[i - 1], ids[i]) == 0)
            return pn_invalid(error, "the part %s is given twice", ids[i]);
    }
    return PENNON_OK;
}

static pennon_status list_fragments(const pennon_write_part *const *parts, size_t part_count,
                                    pn_arena *arena, pn_change *change, pennon_error *error) {
    size_t count = 0;
    for (size_t i = 0; i < part_count; i++) count += pn_fragments_count(&parts[i]->fragments);
    pn_new_fragment *all = PN_NEW(arena, pn_new_fragment, count);
    if (!all) return pn_out_of_memory(error);
    change->fragments = all;
    for (size_t i = 0; i < part_count; i++) {
        const pn_fragments *fragments = &parts[i]->fragments;
        pn_copy(all + change->fragment_count, pn_fragments_items(fragments), fragments->list.size);
        change->fragment_count += pn_fragments_count(fragments);
    }
    return PENNON_OK;
}

static pennon_status commit_change(const pennon_write_job *job, const pennon_job_options *options,
                                   const pn_change *change, pn_target *own, pennon_dataset **out,
                                   pennon_error *error) {
    const pn_target *target;
    PN_TRY(pn_job_find_target(job, options, own, &target, error));
    if (target == own) PN_TRY(pn_target_resume(own, job->pin.version, job->pin.digest, error));
    return pn_commit(target, change, out, error);
}

pennon_status pn_job_commit(const pennon_write_job *job, const pennon_job_options *options,
                            const pennon_write_part *const *parts, size_t part_count,
                            pennon_dataset **out, pennon_error *error) {
    pn_arena arena = {0};
    pn_target own = {0};
    pn_change change = job->change;
    change.is_distributed = true;
    pennon_status status = check_parts(job, parts, part_count, &arena, error);
    if (status == PENNON_OK) status = list_fragments(parts, part_count, &arena, &change, error);
    if (status == PENNON_OK) status = commit_change(job, options, &change, &own, out, error);
    pn_target_release(&own);
    pn_arena_release(&arena);
    return status;
}

pennon_status pn_job_discard(const pennon_write_job *job, const pennon_job_options *options,
                             const pennon_write_part *const *parts, size_t part_count,
                             pennon_error *error) {
    pn_arena arena = {0};
    pn_target own = {0};
    const pn_target *target;
    pennon_status status = check_parts(job, parts, part_count, &arena, error);
    if (status == PENNON_OK) status = pn_job_find_target(job, options, &own, &target, error);
    for (size_t i = 0; status == PENNON_OK && i < part_count; i++)
        pn_fragments_delete(target, &parts[i]->fragments);
    pn_target_release(&own);
    pn_arena_release(&arena);
    return status;
}
