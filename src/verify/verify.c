/* Each data file is read as if it were the only one of its fragment, so that a failure has one
 * culprit, and through a cache of this run's own, so that every byte comes from storage. */
#include "verify/verify.h"

#include <jansson.h>

#include "base/hash.h"
#include "exec/pipeline.h"
#include "storage/checksums.h"
#include "storage/location.h"
#include "table/deletions.h"
#include "table/field_audit.h"
#include "table/fragment.h"
#include "table/lineage.h"
#include "table/manifest.h"
#include "table/schema.h"
#include "verify/blobs.h"
#include "verify/indexes.h"

enum { ROWS_PER_TASK = 1 << 16, BYTES_PER_READ = 16 << 20 };

/* One file of a fragment. */
typedef struct part {
    const pn_fragment *fragment;
    pn_fragment alone; /* with just that data file; with none, the part is the deletion file */
} part;

typedef struct verifier {
    pn_run *run;
    pn_snapshot *snapshot;
    size_t part_count;
    part *parts;
    size_t next_part;
    uint64_t next_row;
    pn_array *problems;
    pennon_verify_summary *summary;
    json_t *reported; /* an object, as a set of locations */
} verifier;

typedef struct verify_task {
    const part *part;
    pn_rows rows;
    bool has_checksums; /* told by the first task of a file */
    pn_buffer findings; /* a location and a problem for each, both ended by a NUL */
} verify_task;

typedef struct verify_worker {
    pn_workspace work;
    pn_fragment_reader *reader;
} verify_worker;

static const char *location_of(const part *file) {
    return file->alone.files ? file->alone.files->location : file->fragment->deletions->location;
}

/* Other failures are the fault of the file that was being read. */
static bool ends_the_run(pennon_status status) {
    return status == PENNON_CANCELLED || status == PENNON_OUT_OF_MEMORY;
}

static pennon_status check_deletions(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                     pn_traffic *traffic, pennon_error *error) {
    pn_deletions *deletions = NULL;
    PN_TRY(pn_deletions_load(snapshot, fragment, traffic, &deletions, error));
    pn_deletions_release(deletions);
    return PENNON_OK;
}

/* What `file` holds of a fragment's lineage; with NULL, what the manifest holds. */
static pennon_status check_lineage(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                   const pn_data_file *file, pn_traffic *traffic,
                                   pennon_error *error) {
    for (pn_lineage_kind kind = 0; fragment->lineage && kind < PN_LINEAGE_KINDS; kind++) {
        if (fragment->lineage[kind].is_column != (file != NULL)) continue;
        if (file && !pn_file_holds(file, pn_lineage_field_id(kind))) continue;
        pn_lineage *lineage = NULL;
        PN_TRY(pn_lineage_load(snapshot, fragment, kind, traffic, &lineage, error));
        pn_cached_release(&lineage->cached);
    }
    return PENNON_OK;
}

static pennon_status check_manifest(const pn_snapshot *snapshot, pennon_error *error) {
    pn_buffer file = {0};
    pennon_status status =
        pn_store_read_all(snapshot->store, snapshot->manifest_location, NULL, &file, error);
    if (status == PENNON_OK && pn_hash(file.data, file.size, 0) != snapshot->digest)
        status = pn_corrupt(error, "it has changed since the table was opened");
    pn_buffer_release(&file);
    for (size_t i = 0; i < snapshot->fragment_count && status == PENNON_OK; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        status = check_lineage(snapshot, fragment, NULL, NULL, error);
        if (status == PENNON_OK && fragment->deletions && !fragment->deletions->location)
            status = check_deletions(snapshot, fragment, NULL, error);
    }
    return status;
}

static pennon_status note(void *own_task, const char *location, const char *problem,
                          pennon_error *error) {
    verify_task *task = own_task;
    PN_TRY(pn_buffer_append(&task->findings, location, strlen(location) + 1, error));
    return pn_buffer_append(&task->findings, problem, strlen(problem) + 1, error);
}

static bool holds_blobs(const pn_snapshot *snapshot, const pn_data_file *file) {
    for (size_t i = 0; i < snapshot->schema.type.child_count; i++) {
        const pn_field *column = &snapshot->schema.type.children[i];
        if (pn_holds_blobs(column) && pn_file_holds_any_of(file, column)) return true;
    }
    return false;
}

/* Decoding reads no blob, so a file that may have some is read from end to end as well. */
static pennon_status read_content(const verifier *self, const pn_file *file, pn_object *object,
                                  pennon_error *error) {
    enum { STEP = 4 << 20 };
    const uint64_t size = pn_checksums_content_size(file->checksums);
    pn_buffer bytes = {.memory = self->snapshot->context->memory};
    pennon_status status = PENNON_OK;
    for (uint64_t done = 0; done < size && status == PENNON_OK; done += STEP) {
        status = atomic_load(&self->run->cancelled)
                     ? pn_cancelled(error)
                     : pn_object_read(object, done, pn_min(size - done, STEP), &bytes, error);
    }
    pn_buffer_release(&bytes);
    return status;
}

/* A read takes the manifest's word for a file's size, and skips a file of dropped columns. */
static pennon_status check_outline(const verifier *self, verify_task *task, pn_object *object,
                                   const pn_field **lost, pennon_error *error) {
    const pn_snapshot *snapshot = self->snapshot;
    const part *own = task->part;
    uint64_t size = pn_object_size(object), listed = own->alone.files->size;
    if (listed && size != listed)
        return pn_corrupt(error, "it has %" PRIu64 " bytes, but the manifest says %" PRIu64, size,
                          listed);
    pn_file *file = NULL;
    PN_TRY(pn_file_open(object, &file, error));
    pennon_status status =
        file->rows == own->alone.rows
            ? pn_find_lost_column(snapshot, own->fragment, file, object, lost, error)
            : pn_corrupt(error, "it has %" PRIu64 " rows, but the manifest says %" PRIu64,
                         file->rows, own->alone.rows);
    task->has_checksums = file->checksums != NULL;
    if (status == PENNON_OK && file->checksums && holds_blobs(snapshot, own->alone.files))
        status = read_content(self, file, object, error);
    pn_cached_release(&file->cached);
    return status;
}

static pennon_status check_file(const verifier *self, verify_task *task, pn_traffic *traffic,
                                pennon_error *error) {
    const pn_snapshot *snapshot = self->snapshot;
    const part *own = task->part;
    const pn_field *lost = NULL;
    pn_object *object = NULL;
    PN_TRY(pn_store_open(snapshot->store, location_of(own), 0, traffic, &object, error));
    pennon_status status = check_outline(self, task, object, &lost, error);
    pn_object_close(object);
    PN_TRY(status);
    if (lost) {
        pennon_error finding;
        pn_error_set(&finding, PENNON_CORRUPT, PENNON_REASON_NONE,
                     "it gives the column '%s' of fragment %" PRIu32 " to no file, but one has it",
                     lost->name, own->fragment->id);
        PN_TRY(note(task, snapshot->manifest_location, finding.message, error));
    }
    return check_lineage(snapshot, own->fragment, own->alone.files, traffic, error);
}

/* The blob of a deleted row may be gone. Damaged deletions are another task's finding. */
static pennon_status check_blobs(const pn_snapshot *snapshot, verify_task *task,
                                 const pn_field *field, pn_rows rows, const pn_array *values,
                                 pennon_error *error) {
    const pn_blob_audit audit = {snapshot, task->part->fragment, note, task};
    pn_deletions *deletions = NULL;
    pennon_status status = pn_deletions_load(snapshot, audit.fragment, NULL, &deletions, error);
    if (!ends_the_run(status)) status = PENNON_OK;
    for (size_t i = 0; i < rows.count && status == PENNON_OK; i++) {
        if (!deletions || pn_bit(deletions->live, rows.first + i))
            status = pn_blob_audit_row(&audit, field, values, i, error);
    }
    pn_deletions_release(deletions);
    return status;
}

static pennon_status decode_rows(const verifier *self, verify_worker *worker, verify_task *task,
                                 const pn_field *field, pn_rows rows, pennon_error *error) {
    if (atomic_load(&self->run->cancelled)) return pn_cancelled(error);
    pn_array values;
    pennon_status status = pn_array_init(&values, &field->type, worker->work.memory, error);
    if (status == PENNON_OK) {
        pn_array_set_limit(&values, rows.count > 1 ? BYTES_PER_READ : PN_MOST_ROW_BYTES);
        status = pn_fragment_read(worker->reader, &task->part->alone, field, rows, &values, error);
    }
    if (status == PENNON_OK)
        status =
            pn_audit_maps(task->part->fragment, task->part->alone.files, field, &values, error);
    if (status == PENNON_OK && pn_holds_blobs(field))
        status = check_blobs(self->snapshot, task, field, rows, &values, error);
    pn_array_release(&values);
    return status;
}

static pennon_status decode_field(const verifier *self, verify_worker *worker, verify_task *task,
                                  const pn_field *field, pennon_error *error) {
    for (size_t done = 0, step = task->rows.count; done < task->rows.count; done += step) {
        step = pn_min(step, task->rows.count - done);
        pennon_status status;
        do
            status = decode_rows(self, worker, task, field, pn_rows_slice(task->rows, done, step),
                                 error);
        while (pn_retry_with_half(status, error, &step));
        PN_TRY(status);
    }
    return PENNON_OK;
}

static pennon_status check_part(const verifier *self, verify_worker *worker, verify_task *task,
                                pennon_error *error) {
    const pn_snapshot *snapshot = self->snapshot;
    const pn_fragment *fragment = task->part->fragment, *alone = &task->part->alone;
    pn_traffic *traffic = &worker->work.traffic;
    if (!alone->files) return check_deletions(snapshot, fragment, traffic, error);
    if (task->rows.first == 0) PN_TRY(check_file(self, task, traffic, error));
    for (size_t i = 0; i < snapshot->schema.type.child_count; i++) {
        const pn_field *column = &snapshot->schema.type.children[i];
        if (pn_file_holds_any_of(alone->files, column))
            PN_TRY(decode_field(self, worker, task, column, error));
    }
    return PENNON_OK;
}

static bool cut_task(void *owner, void *room, size_t *bytes) {
    verifier *self = owner;
    verify_task *task = room;
    if (self->next_part == self->part_count) return false;
    task->part = &self->parts[self->next_part];
    uint64_t left = task->part->alone.rows - self->next_row;
    task->rows = pn_rows_range(self->next_row, pn_min(left, ROWS_PER_TASK));
    self->next_row = left > ROWS_PER_TASK ? self->next_row + ROWS_PER_TASK : 0;
    self->next_part += self->next_row == 0;
    *bytes = sizeof *task;
    return true;
}

static pennon_status run_task(void *owner, void *own_worker, void *own_task, pennon_error *error) {
    verifier *self = owner;
    verify_worker *worker = own_worker;
    verify_task *task = own_task;
    if (!worker->work.memory) pn_run_workspace(self->run, &worker->work);
    if (!worker->reader)
        PN_TRY(pn_fragment_reader_create(self->snapshot, &worker->work, &worker->reader, error));
    pennon_error finding;
    pennon_status status = check_part(self, worker, task, &finding);
    pn_run_collect(self->run, &worker->work);
    if (status == PENNON_OK) return PENNON_OK;
    if (ends_the_run(status)) return pn_fail(error, status, "%s", finding.message);
    return note(task, location_of(task->part), finding.message, error);
}

static void release_task(void *task) { pn_buffer_release(&((verify_task *)task)->findings); }

static void release_worker(void *own_worker) {
    verify_worker *worker = own_worker;
    pn_fragment_reader_close(worker->reader);
    pn_workspace_release(&worker->work);
}

static pennon_status report(void *owner, const char *location, const char *message,
                            pennon_error *error) {
    verifier *self = owner;
    if (json_object_get(self->reported, location)) return PENNON_OK;
    if (json_object_set_new_nocheck(self->reported, location, json_true()) != 0)
        return pn_out_of_memory(error);
    pn_array *problems = self->problems;
    pn_location_label label = pn_location_name(location);
    const char *named = strstr(message, label.text);
    if (named && strncmp(named + strlen(label.text), ": ", 2) == 0)
        message = named + strlen(label.text) + 2;
    pennon_error printable; /* a path need not be UTF-8, as a message is */
    pn_error_set(&printable, PENNON_OK, PENNON_REASON_NONE, "%s", label.text);
    PN_TRY(pn_array_append_value(&problems->children[0], printable.message,
                                 strlen(printable.message), error));
    PN_TRY(pn_array_append_value(&problems->children[1], message, strlen(message), error));
    return pn_array_grow(problems, 1, error);
}

static pennon_status gather_findings(verifier *self, pn_pipeline *pipeline, pennon_error *error) {
    for (;;) {
        void *next = NULL;
        PN_TRY(pn_run_check(self->run, error));
        PN_TRY(pn_pipeline_next(pipeline, &next, error));
        const verify_task *task = next;
        if (!task) return PENNON_OK;
        atomic_fetch_add(&self->run->rows_scanned, task->rows.count);
        self->summary->checksummed_data_files += task->has_checksums;
        for (size_t at = 0; at < task->findings.size;) {
            const char *location = (const char *)task->findings.data + at;
            const char *problem = location + strlen(location) + 1;
            PN_TRY(report(self, location, problem, error));
            at += strlen(location) + strlen(problem) + 2;
        }
    }
}

static pennon_status count_index_rows(void *owner, uint64_t rows, pennon_error *error) {
    pn_run *run = ((verifier *)owner)->run;
    atomic_fetch_add(&run->rows_to_scan, rows);
    atomic_fetch_add(&run->rows_scanned, rows);
    return pn_run_check(run, error);
}

static pennon_status check_indexes(verifier *self, pennon_error *error) {
    pn_workspace work;
    pn_run_workspace(self->run, &work);
    const pn_index_audit audit = {self->snapshot, &work, report, count_index_rows, self};
    pennon_status status = pn_index_audit_all(&audit, error);
    pn_run_collect(self->run, &work);
    pn_workspace_release(&work);
    return status;
}

static pennon_status list_parts(verifier *self, pennon_error *error) {
    const pn_snapshot *snapshot = self->snapshot;
    size_t most = 0;
    for (size_t i = 0; i < snapshot->fragment_count; i++)
        most += snapshot->fragments[i].file_count + 1;
    self->parts = pn_calloc(most, sizeof *self->parts);
    if (!self->parts) return pn_out_of_memory(error);

    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        for (size_t f = 0; f < fragment->file_count; f++) {
            const pn_data_file *file = &fragment->files[f];
            pn_format format;
            PN_TRY(pn_format_of(file->major, file->minor, &format, error));
            pn_fragment alone = {.id = (uint32_t)self->part_count, /* it keys the cache */
                                 .rows = fragment->rows,
                                 .file_count = 1,
                                 .files = file};
            self->parts[self->part_count++] = (part){fragment, alone};
            atomic_fetch_add(&self->run->rows_to_scan, fragment->rows);
        }
        if (fragment->deletions && fragment->deletions->location)
            self->parts[self->part_count++] = (part){.fragment = fragment};
    }
    return PENNON_OK;
}

static pennon_status check_all(verifier *self, pennon_error *error) {
    static const pn_pipeline_ops ops = {.task_size = sizeof(verify_task),
                                        .worker_size = sizeof(verify_worker),
                                        .cut = cut_task,
                                        .run = run_task,
                                        .release_task = release_task,
                                        .release_worker = release_worker};
    PN_TRY(pn_schema_check_readable(&self->snapshot->schema, error));
    PN_TRY(list_parts(self, error));
    pn_manifest manifest;
    PN_TRY(pn_manifest_of(self->snapshot, &manifest, error));
    self->summary->has_manifest_checksum = manifest.has_checksum;

    pennon_error finding;
    pennon_status status = check_manifest(self->snapshot, &finding);
    if (ends_the_run(status)) return pn_fail(error, status, "%s", finding.message);
    if (status != PENNON_OK)
        PN_TRY(report(self, self->snapshot->manifest_location, finding.message, error));

    pn_pipeline *pipeline = NULL;
    PN_TRY(pn_pipeline_create(self->run, &ops, self, &pipeline, error));
    status = gather_findings(self, pipeline, error);
    pn_pipeline_close(pipeline);
    return status == PENNON_OK ? check_indexes(self, error) : status;
}

pennon_status pn_verify(pn_run *run, pn_snapshot *snapshot, pn_array *problems,
                        pennon_verify_summary *summary, pennon_error *error) {
    verifier self = {.run = run, .problems = problems, .summary = summary};
    PN_TRY(pn_snapshot_uncached(snapshot, &self.snapshot, error));
    self.reported = json_object();
    pennon_status status = self.reported ? check_all(&self, error) : pn_out_of_memory(error);
    json_decref(self.reported);
    pn_free(self.parts);
    pn_snapshot_release(self.snapshot);
    return status;
}
