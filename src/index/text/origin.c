/* The writer of the first version that has a segment made it, from rows and from the column's
 * segments in the version before that have since gone. It lies after the version which its entry
 * says it was built from; Lance keeps the earliest such number when it merges or remaps segments.
 */
#include "index/text/origin.h"

#include <limits.h>
#include <stdlib.h>

#include "base/wire/protobuf.h"
#include "format/index.h"

enum { MOST_MANIFESTS = 32 };

typedef struct tracer {
    pn_branch branch;
    int32_t field_id;
    pn_traffic *traffic;
    size_t manifests; /* that have been read */
    int earliest;
} tracer;

typedef struct version {
    pn_snapshot *snapshot;
    pn_index_list *list;
} version;

/* A preview counts as the release before. */
static int release_of(const char *writer) {
    static const char LANCE[] = "lance ";
    if (strncmp(writer, LANCE, strlen(LANCE)) != 0) return 0;
    const long major = strtol(writer + strlen(LANCE), NULL, 10);
    return major > 0 && major < INT_MAX ? (int)major - (strchr(writer, '-') != NULL) : 0;
}

static pennon_status open_version(tracer *self, uint64_t number, version *out,
                                  pennon_error *error) {
    if (self->manifests++ == MOST_MANIFESTS)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "the index's history is too long");
    PN_TRY(pn_snapshot_read(&self->branch, number, &out->snapshot, error));
    return pn_index_list_load(out->snapshot, self->traffic, &out->list, error);
}

static void close_version(version *one) {
    pn_index_list_release(one->list);
    pn_snapshot_release(one->snapshot);
}

/* 0 if it is not recorded. */
static uint64_t number_in_entry(const pn_segment *segment, size_t field) {
    pn_proto_field at[PN_INDEX_ENTRY_CREATED_MS + 1];
    return pn_proto_fields(segment->entry, at, PN_COUNT(at)) ? at[field].value : 0;
}

static bool has_segment(const pn_index_list *list, const char *uuid) {
    for (size_t i = 0; list && i < list->count; i++) {
        for (size_t s = 0; s < list->indexes[i].segment_count; s++) {
            if (strcmp(list->indexes[i].segments[s].uuid, uuid) == 0) return true;
        }
    }
    return false;
}

/* Raises *before, a version without the segment, until the next has it. *release is that of the
 * next one's writer. */
static pennon_status find_arrival(tracer *self, const pn_segment *segment, uint64_t *before,
                                  const pn_snapshot *having, int *release, pennon_error *error) {
    *release = release_of(having->writer);
    for (uint64_t after = having->version, next = *before + 1; next < after;
         next = *before + pn_div_up(after - *before, 2)) {
        version between = {0};
        const pennon_status status = open_version(self, next, &between, error);
        if (status == PENNON_OK && has_segment(between.list, segment->uuid)) {
            after = next;
            *release = release_of(between.snapshot->writer);
        } else {
            *before = next;
        }
        close_version(&between);
        PN_TRY(status);
    }
    return PENNON_OK;
}

static pennon_status trace(tracer *self, const version *having, const pn_segment *segment,
                           pennon_error *error);

/* A segment may also arrive because an old version is restored. It is then older than the version
 * before. So is one that was remapped, but that has the age of the segment that it replaces. */
static pennon_status trace_sources(tracer *self, const version *before, const version *having,
                                   const pn_segment *segment, pennon_error *error) {
    const uint64_t created_ms = number_in_entry(segment, PN_INDEX_ENTRY_CREATED_MS);
    bool is_new =
        number_in_entry(segment, PN_INDEX_ENTRY_READ_VERSION) == before->snapshot->version ||
        (before->snapshot->committed_ns > 0 &&
         created_ms >= (uint64_t)before->snapshot->committed_ns / 1000000);
    for (size_t i = 0; before->list && i < before->list->count; i++) {
        const pn_index *index = &before->list->indexes[i];
        if (!pn_is_text_index_of(index, self->field_id)) continue;
        for (size_t s = 0; s < index->segment_count && self->earliest; s++) {
            const pn_segment *source = &index->segments[s];
            if (has_segment(having->list, source->uuid)) continue;
            is_new |=
                created_ms && number_in_entry(source, PN_INDEX_ENTRY_CREATED_MS) == created_ms;
            PN_TRY(trace(self, before, source, error));
        }
    }
    if (!is_new) self->earliest = 0;
    return PENNON_OK;
}

static pennon_status trace(tracer *self, const version *having, const pn_segment *segment,
                           pennon_error *error) {
    uint64_t number = number_in_entry(segment, PN_INDEX_ENTRY_READ_VERSION);
    int release = 0;
    if (number && number < having->snapshot->version)
        PN_TRY(find_arrival(self, segment, &number, having->snapshot, &release, error));
    if (release < self->earliest) self->earliest = release;
    if (self->earliest == 0) return PENNON_OK;
    version before = {0};
    pennon_status status = open_version(self, number, &before, error);
    if (status == PENNON_OK) status = trace_sources(self, &before, having, segment, error);
    close_version(&before);
    return status;
}

pennon_status pn_text_earliest_release(const pn_text_segment *source, int32_t field_id,
                                       pn_traffic *traffic, int *out, pennon_error *error) {
    tracer self = {pn_branch_of(source->snapshot), field_id, traffic, .earliest = INT_MAX};
    const version now = {(pn_snapshot *)source->snapshot, (pn_index_list *)source->list};
    const pennon_status status = trace(&self, &now, source->segment, error);
    *out = status == PENNON_OK ? self.earliest : 0;
    const bool is_unreadable =
        status == PENNON_NOT_FOUND || status == PENNON_UNSUPPORTED || status == PENNON_CORRUPT;
    return is_unreadable ? PENNON_OK : status;
}
