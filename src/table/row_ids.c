#include "table/row_ids.h"

#include <stdlib.h>

#include "table/deletions.h"
#include "table/lineage.h"

#define META_COLUMN(column_name, column_id) \
    { .name = (column_name), .id = (column_id), .nullable = true, .type.id = PN_UINT64 }

static const pn_field META_COLUMNS[] = {
    META_COLUMN("_rowid", PN_ROW_ID),
    META_COLUMN("_rowaddr", PN_ROW_ADDRESS),
    META_COLUMN("_rowoffset", PN_ROW_OFFSET),
    META_COLUMN("_row_created_at_version", PN_ROW_CREATED_AT),
    META_COLUMN("_row_last_updated_at_version", PN_ROW_UPDATED_AT),
    META_COLUMN("_fragid", PN_FRAGMENT_ID),
};

const pn_field *pn_meta_column(const char *name) {
    for (size_t i = 0; i < PN_COUNT(META_COLUMNS); i++) {
        if (strcmp(name, META_COLUMNS[i].name) == 0) return &META_COLUMNS[i];
    }
    return NULL;
}

pennon_status pn_meta_column_check(const pn_snapshot *snapshot, int32_t field_id,
                                   pennon_error *error) {
    bool is_version = field_id == PN_ROW_CREATED_AT || field_id == PN_ROW_UPDATED_AT;
    if (!is_version || snapshot->has_stable_row_ids) return PENNON_OK;
    return pn_invalid(error, "%s is recorded only in tables written with stable row ids",
                      META_COLUMNS[PN_ROW_ID - field_id].name);
}

static pennon_status fill_offsets(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                  pn_rows rows, pn_traffic *traffic, uint64_t *out,
                                  pennon_error *error) {
    pn_deletions *deletions = NULL;
    PN_TRY(pn_deletions_load(snapshot, fragment, traffic, &deletions, error));
    uint64_t next_row = 0, rank = 0;
    for (size_t i = 0; i < rows.count; i++) {
        uint64_t row = pn_rows_at(rows, i);
        if (row != next_row) rank = pn_deletions_rank(deletions, row);
        out[i] = fragment->live_before + rank;
        rank += !deletions || pn_bit(deletions->live, row);
        next_row = row + 1;
    }
    pn_deletions_release(deletions);
    return PENNON_OK;
}

static pennon_status fill_column(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                 int32_t field_id, pn_rows rows, pn_traffic *traffic, uint64_t *out,
                                 pennon_error *error) {
    if (field_id == PN_ROW_OFFSET)
        return fill_offsets(snapshot, fragment, rows, traffic, out, error);
    if (field_id == PN_FRAGMENT_ID) {
        for (size_t i = 0; i < rows.count; i++) out[i] = fragment->id;
        return PENNON_OK;
    }
    if (field_id == PN_ROW_ADDRESS || !snapshot->has_stable_row_ids) {
        uint64_t first = (uint64_t)fragment->id << 32;
        for (size_t i = 0; i < rows.count; i++) out[i] = first + pn_rows_at(rows, i);
        return PENNON_OK;
    }
    pn_lineage_kind kind = field_id == PN_ROW_ID           ? PN_LINEAGE_ID
                           : field_id == PN_ROW_CREATED_AT ? PN_LINEAGE_CREATED_AT
                                                           : PN_LINEAGE_UPDATED_AT;
    pn_lineage *lineage = NULL;
    PN_TRY(pn_lineage_load(snapshot, fragment, kind, traffic, &lineage, error));
    pn_lineage_gather(lineage, rows, out);
    pn_cached_release(&lineage->cached);
    return PENNON_OK;
}

pennon_status pn_meta_column_read(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                  int32_t field_id, pn_rows rows, pn_traffic *traffic,
                                  pn_array *out, pennon_error *error) {
    size_t size = rows.count * sizeof(uint64_t);
    PN_TRY(pn_meta_column_check(snapshot, field_id, error));
    PN_TRY(pn_array_reserve_values(out, size, error));
    uint64_t *values = (uint64_t *)pn_buffer_end(&out->values);
    PN_TRY(fill_column(snapshot, fragment, field_id, rows, traffic, values, error));
    out->values.size += size;
    return pn_array_grow(out, rows.count, error);
}

/* Neighbouring live rows that have consecutive ids. An updated row keeps its id and is deleted from
 * its old place, so the spans of a table do not overlap. */
typedef struct id_span {
    uint64_t first_id;
    uint32_t count;
    uint32_t first_row;
    size_t fragment; /* by its place in the table */
} id_span;

typedef struct id_index {
    pn_cached cached;
    pn_buffer spans; /* by id */
} id_index;

static pennon_status add_live_spans(const pn_lineage *ids, const pn_deletions *deletions,
                                    size_t fragment, pn_buffer *spans, pennon_error *error) {
    for (const pn_lineage_run *run = ids->runs; run < ids->runs + ids->run_count; run++) {
        for (size_t row = run->first_row, end = run[1].first_row; row < end;) {
            if (deletions) row = pn_bitmap_find(deletions->live, row, end, true);
            size_t gap = deletions ? pn_bitmap_find(deletions->live, row, end, false) : end;
            id_span span = {run->first_value + (row - run->first_row), (uint32_t)(gap - row),
                            (uint32_t)row, fragment};
            if (span.count) PN_TRY(pn_buffer_append(spans, &span, sizeof span, error));
            row = gap;
        }
    }
    return PENNON_OK;
}

static pennon_status add_fragment(const pn_snapshot *snapshot, size_t place, pn_traffic *traffic,
                                  pn_buffer *spans, pennon_error *error) {
    const pn_fragment *fragment = &snapshot->fragments[place];
    pn_lineage *ids = NULL;
    pn_deletions *deletions = NULL;
    PN_TRY(pn_lineage_load(snapshot, fragment, PN_LINEAGE_ID, traffic, &ids, error));
    pennon_status status = pn_deletions_load(snapshot, fragment, traffic, &deletions, error);
    if (status == PENNON_OK) status = add_live_spans(ids, deletions, place, spans, error);
    pn_deletions_release(deletions);
    pn_cached_release(&ids->cached);
    return status;
}

static int compare_spans(const void *a, const void *b) {
    uint64_t left = ((const id_span *)a)->first_id, right = ((const id_span *)b)->first_id;
    return (left > right) - (left < right);
}

static pennon_status collect_spans(const pn_snapshot *snapshot, pn_traffic *traffic, pn_buffer *out,
                                   pennon_error *error) {
    PN_TRY(pn_buffer_reserve(out, snapshot->fragment_count * sizeof(id_span), error));
    for (size_t place = 0; place < snapshot->fragment_count; place++)
        PN_TRY(add_fragment(snapshot, place, traffic, out, error));
    id_span *spans = (id_span *)out->data;
    size_t count = out->size / sizeof *spans;
    qsort(spans, count, sizeof *spans, compare_spans);
    for (size_t i = 1; i < count; i++) {
        if (spans[i].first_id - spans[i - 1].first_id < spans[i - 1].count)
            return pn_corrupt(error, "two rows have the id %" PRIu64, spans[i].first_id);
    }
    return PENNON_OK;
}

static void destroy_index(pn_cached *item) {
    pn_buffer_release(&((id_index *)item)->spans);
    pn_free(item);
}

static pennon_status load_index(const pn_snapshot *snapshot, pn_traffic *traffic, id_index **out,
                                pennon_error *error) {
    pn_cache_key key = {.snapshot = snapshot->identity, .kind = PN_CACHE_ROW_ID_INDEX};
    *out = (id_index *)pn_cache_find(snapshot->cache, key);
    if (*out) return PENNON_OK;

    id_index *index = pn_calloc(1, sizeof *index);
    if (!index) return pn_out_of_memory(error);
    pennon_status status = collect_spans(snapshot, traffic, &index->spans, error);
    if (status != PENNON_OK) {
        destroy_index(&index->cached);
        return status;
    }
    pn_cached_init(&index->cached, sizeof *index + index->spans.capacity, destroy_index);
    pn_cache_add(snapshot->cache, key, &index->cached);
    *out = index;
    return PENNON_OK;
}

static pn_address find_stable_id(const pn_snapshot *snapshot, const id_index *index, uint64_t id) {
    size_t span_count = index->spans.size / sizeof(id_span);
    const id_span *span = (const id_span *)index->spans.data;
    for (size_t left = span_count; left > 1; left -= left / 2) {
        if (span[left / 2].first_id <= id) span += left / 2;
    }
    if (span_count == 0 || id - span->first_id >= span->count) return (pn_address){0};
    return (pn_address){&snapshot->fragments[span->fragment],
                        span->first_row + (uint32_t)(id - span->first_id)};
}

pennon_status pn_find_addresses(const pn_snapshot *snapshot, const uint64_t *addresses,
                                size_t count, pn_traffic *traffic, pn_address *out,
                                pennon_error *error) {
    const pn_fragment *fragment = NULL;
    pn_deletions *deletions = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!fragment || fragment->id != addresses[i] >> 32) {
            pn_deletions_release(deletions);
            deletions = NULL;
            fragment = pn_snapshot_fragment(snapshot, addresses[i] >> 32);
            if (fragment) PN_TRY(pn_deletions_load(snapshot, fragment, traffic, &deletions, error));
        }
        uint32_t row = (uint32_t)addresses[i];
        bool is_live =
            fragment && row < fragment->rows && (!deletions || pn_bit(deletions->live, row));
        out[i] = (pn_address){is_live ? fragment : NULL, row};
    }
    pn_deletions_release(deletions);
    return PENNON_OK;
}

pennon_status pn_find_row_ids(const pn_snapshot *snapshot, const uint64_t *ids, size_t count,
                              pn_traffic *traffic, pn_address *out, pennon_error *error) {
    if (!snapshot->has_stable_row_ids || count == 0)
        return pn_find_addresses(snapshot, ids, count, traffic, out, error);
    id_index *index = NULL;
    PN_TRY(load_index(snapshot, traffic, &index, error));
    for (size_t i = 0; i < count; i++) out[i] = find_stable_id(snapshot, index, ids[i]);
    pn_cached_release(&index->cached);
    return PENNON_OK;
}

pennon_status pn_locate_row_ids(const pn_snapshot *snapshot, const uint64_t *ids, size_t count,
                                pn_traffic *traffic, pn_address *out, pennon_error *error) {
    PN_TRY(pn_find_row_ids(snapshot, ids, count, traffic, out, error));
    for (size_t i = 0; i < count; i++) {
        if (!out[i].fragment)
            return pn_invalid(
                error,
                "version %" PRIu64 " has no row with the id %" PRIu64
                "; take ids from this version's _rowid, since rows may have been deleted or moved",
                snapshot->version, ids[i]);
    }
    return PENNON_OK;
}
