#include "table/row_ids.h"

#include "base/sort.h"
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
    META_COLUMN("_fragid", PN_ROW_FRAGMENT),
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
    if (field_id == PN_ROW_FRAGMENT) {
        for (size_t i = 0; i < rows.count; i++) out[i] = fragment->id;
        return PENNON_OK;
    }
    if (field_id == PN_ROW_ADDRESS || !snapshot->has_stable_row_ids) {
        const uint64_t first = ((uint64_t)fragment->id << 32) + rows.first;
        for (size_t i = 0; !rows.picks && i < rows.count; i++) out[i] = first + i;
        for (size_t i = 0; rows.picks && i < rows.count; i++) out[i] = first + rows.picks[i];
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

pennon_status pn_find_addresses(const pn_snapshot *snapshot, const uint64_t *addresses,
                                size_t count, const uint8_t *among, pn_traffic *traffic,
                                pn_address *out, pennon_error *error) {
    const pn_fragment *fragment = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!fragment || fragment->id != addresses[i] >> 32)
            fragment = pn_snapshot_fragment(snapshot, addresses[i] >> 32);
        const uint32_t row = (uint32_t)addresses[i];
        const bool exists = fragment && row < fragment->rows &&
                            (!among || pn_bit(among, (size_t)(fragment - snapshot->fragments)));
        out[i] = (pn_address){exists ? fragment : NULL, row};
    }
    return pn_forget_deleted(snapshot, out, count, traffic, error);
}

/* An updated row keeps its id and is deleted from its old place, so several rows may have one. */
typedef struct id_search {
    const pn_snapshot *snapshot;
    pn_traffic *traffic;
    const pn_keyed *ids; /* ascending */
    size_t count;
    const pn_fragment *fragment; /* that is being searched */
    pn_buffer rows, items; /* a pn_address and the place among the caller's ids, for each find */
} id_search;

static pennon_status note_find(void *user, uint32_t item, uint32_t row, pennon_error *error) {
    id_search *self = user;
    PN_TRY(pn_buffer_append(&self->rows, &(pn_address){self->fragment, row}, sizeof(pn_address),
                            error));
    return pn_buffer_append(&self->items, &item, sizeof item, error);
}

static pennon_status search_fragments(id_search *self, const uint8_t *among, pennon_error *error) {
    const pn_snapshot *snapshot = self->snapshot;
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        self->fragment = &snapshot->fragments[i];
        if ((among && !pn_bit(among, i)) ||
            !pn_lineage_may_hold(self->fragment, self->ids, self->count))
            continue;
        pn_lineage *ids = NULL;
        PN_TRY(
            pn_lineage_load(snapshot, self->fragment, PN_LINEAGE_ID, self->traffic, &ids, error));
        pennon_status status = pn_lineage_find(ids, self->ids, self->count, note_find, self, error);
        pn_cached_release(&ids->cached);
        PN_TRY(status);
    }
    return PENNON_OK;
}

static pennon_status keep_live(const id_search *self, const uint64_t *ids, pn_address *out,
                               pennon_error *error) {
    pn_address *rows = (pn_address *)self->rows.data;
    const size_t count = self->rows.size / sizeof *rows;
    PN_TRY(pn_forget_deleted(self->snapshot, rows, count, self->traffic, error));
    memset(out, 0, self->count * sizeof *out);
    for (size_t i = 0; i < count; i++) {
        const uint32_t item = ((const uint32_t *)self->items.data)[i];
        if (!rows[i].fragment) continue;
        if (out[item].fragment)
            return pn_corrupt(error, "two rows have the id %" PRIu64, ids[item]);
        out[item] = rows[i];
    }
    return PENNON_OK;
}

static pennon_status find_stable_ids(const pn_snapshot *snapshot, const uint64_t *ids, size_t count,
                                     const uint8_t *among, pn_traffic *traffic, pn_address *out,
                                     pennon_error *error) {
    pn_keyed *sorted = pn_malloc(2 * count * sizeof *sorted);
    if (!sorted) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) sorted[i] = (pn_keyed){ids[i], (uint32_t)i};
    pn_sort_keyed(sorted, sorted + count, count);
    id_search self = {snapshot, traffic, sorted, .count = count};
    pennon_status status = search_fragments(&self, among, error);
    if (status == PENNON_OK) status = keep_live(&self, ids, out, error);
    pn_buffer_release(&self.rows);
    pn_buffer_release(&self.items);
    pn_free(sorted);
    return status;
}

pennon_status pn_find_row_ids(const pn_snapshot *snapshot, const uint64_t *ids, size_t count,
                              const uint8_t *among, pn_traffic *traffic, pn_address *out,
                              pennon_error *error) {
    enum { AT_ONCE = 256 << 10 };
    if (!snapshot->has_stable_row_ids)
        return pn_find_addresses(snapshot, ids, count, among, traffic, out, error);
    for (size_t done = 0; done < count; done += AT_ONCE)
        PN_TRY(find_stable_ids(snapshot, ids + done, pn_min(count - done, AT_ONCE), among, traffic,
                               out + done, error));
    return PENNON_OK;
}

pennon_status pn_locate_row_ids(const pn_snapshot *snapshot, const uint64_t *ids, size_t count,
                                pn_traffic *traffic, pn_address *out, pennon_error *error) {
    PN_TRY(pn_find_row_ids(snapshot, ids, count, NULL, traffic, out, error));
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
