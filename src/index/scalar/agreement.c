#include "index/scalar/agreement.h"

#include "base/hash.h"
#include "base/sort.h"
#include "runtime/cancel_scope.h"
#include "table/column_path.h"
#include "table/deletions.h"
#include "table/fragment.h"

enum { ROWS_PER_READ = 4096, NULL_HASH = 1 };

uint64_t pn_key_hash(const pn_array *keys, size_t row) {
    if (!pn_array_is_valid(keys, row)) return NULL_HASH;
    if (keys->layout == PN_LAYOUT_BITS) return NULL_HASH + 1 + pn_bit(keys->values.data, row);
    if (keys->layout == PN_LAYOUT_DICTIONARY)
        return pn_key_hash(&keys->dictionary->values,
                           pn_uint_at(keys->values.data, keys->width, row));
    if (keys->layout != PN_LAYOUT_FIXED && keys->layout != PN_LAYOUT_BYTES) return 0;
    const pn_bytes key = pn_array_value(keys, row);
    return pn_hash(key.data, key.size, 0);
}

/* A label list says nothing of null items that a filter could ask. */
static void add_pair(const pn_scalar_probe *probe, uint64_t key, pn_address row, pn_tally *tally) {
    if (key == NULL_HASH && probe->segment->kind == PN_INDEX_LABEL_LIST) return;
    const uint64_t address = (uint64_t)row.fragment->id << 32 | row.row;
    tally->count++;
    tally->sum += pn_hash(&address, sizeof address, key);
}

pennon_status pn_tally_add(pn_scalar_probe *probe, const uint64_t *keys, size_t stride,
                           const uint64_t *names, size_t count, pn_tally *tally) {
    enum { AT_ONCE = 512 };
    pn_address rows[AT_ONCE];
    for (size_t done = 0; done < count; done += AT_ONCE) {
        const size_t some = pn_min(count - done, AT_ONCE);
        PN_TRY(pn_segment_locate(probe->snapshot, probe->list, probe->segment, names + done, some,
                                 &probe->work->traffic, rows, probe->error));
        for (size_t i = 0; i < some; i++) {
            if (rows[i].fragment) add_pair(probe, keys[(done + i) * stride], rows[i], tally);
        }
    }
    return pn_cancel_scope_check(probe->error);
}

typedef struct column_reader {
    pn_scalar_probe *probe;
    pn_field pruned[PN_MAX_TYPE_DEPTH + 1]; /* the structs around the column, and then that */
    size_t depth;
    pn_fragment_reader *fragments;
    pn_array rows;
    pn_buffer labels; /* of pn_keyed */
    pn_tally tally;
} column_reader;

/* A list counts each of its labels once. */
static pennon_status add_labels(column_reader *in, const pn_array *lists, size_t at,
                                pn_address row) {
    if (lists->layout != PN_LAYOUT_LIST && lists->layout != PN_LAYOUT_FIXED_LIST) return PENNON_OK;
    const bool is_fixed = lists->layout == PN_LAYOUT_FIXED_LIST;
    const size_t first = is_fixed ? at * lists->width : pn_array_offset(lists, at);
    const size_t count = is_fixed ? lists->width : pn_array_offset(lists, at + 1) - first;
    PN_TRY(pn_buffer_reset(&in->labels, 2 * count * sizeof(pn_keyed), in->probe->error));
    pn_keyed *labels = (pn_keyed *)in->labels.data;
    for (size_t i = 0; i < count; i++)
        labels[i] = (pn_keyed){.key = pn_key_hash(lists->children, first + i)};
    pn_sort_keyed(labels, labels + count, count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || labels[i].key != labels[i - 1].key)
            add_pair(in->probe, labels[i].key, row, &in->tally);
    }
    return PENNON_OK;
}

static pennon_status add_row(column_reader *in, size_t at, pn_address row) {
    const pn_array *values = &in->rows;
    for (size_t level = 1; level < in->depth && pn_array_is_valid(values, at); level++)
        values = values->children;
    if (in->probe->segment->kind == PN_INDEX_LABEL_LIST)
        return pn_array_is_valid(values, at) ? add_labels(in, values, at, row) : PENNON_OK;
    add_pair(in->probe, pn_key_hash(values, at), row, &in->tally);
    return PENNON_OK;
}

static pennon_status add_fragment(column_reader *in, const pn_fragment *fragment,
                                  const pn_deletions *deletions) {
    pennon_error *error = in->probe->error;
    for (uint64_t first = 0; first < fragment->rows; first += ROWS_PER_READ) {
        const pn_rows rows = pn_rows_range(first, pn_min(fragment->rows - first, ROWS_PER_READ));
        PN_TRY(pn_cancel_scope_check(error));
        pn_array_clear(&in->rows);
        PN_TRY(pn_fragment_read(in->fragments, fragment, in->pruned, rows, &in->rows, error));
        for (size_t i = 0; i < rows.count; i++) {
            if (!deletions || pn_bit(deletions->live, first + i))
                PN_TRY(add_row(in, i, (pn_address){fragment, (uint32_t)(first + i)}));
        }
    }
    return PENNON_OK;
}

static pennon_status tally_column(column_reader *in, int32_t field_id) {
    const pn_scalar_probe *probe = in->probe;
    const pn_snapshot *snapshot = probe->snapshot;
    pn_column_path path = {0};
    (void)pn_column_find_id(&snapshot->schema, field_id, &path);
    for (; in->depth < path.depth; in->depth++) {
        pn_field *field = &in->pruned[in->depth];
        *field = *path.fields[in->depth];
        if (field->is_jsonb) field->type = (pn_type){.id = PN_LARGE_BINARY}; /* as keys have it */
        if (in->depth + 1 == path.depth) continue;
        if (field->type.id != PN_STRUCT)
            return pn_unsupported(probe->error, PENNON_REASON_TYPE, "its column lies in a list");
        field->type.child_count = 1;
        field->type.children = field + 1;
    }
    PN_TRY(pn_array_init(&in->rows, &in->pruned->type, probe->work->memory, probe->error));
    PN_TRY(pn_fragment_reader_create(snapshot, probe->work, &in->fragments, probe->error));
    for (size_t place = 0; place < snapshot->fragment_count; place++) {
        if (!pn_bit(probe->segment->covered, place)) continue;
        const pn_fragment *fragment = &snapshot->fragments[place];
        pn_deletions *deletions;
        PN_TRY(
            pn_deletions_load(snapshot, fragment, &probe->work->traffic, &deletions, probe->error));
        pennon_status status = add_fragment(in, fragment, deletions);
        pn_deletions_release(deletions);
        PN_TRY(status);
    }
    return PENNON_OK;
}

static pennon_status compare(pn_scalar_probe *probe, const pn_scalar_kind *kind, int32_t field_id,
                             pn_agreement *out) {
    pn_tally entries = {0};
    PN_TRY(kind->tally(probe, &entries));
    column_reader *in = pn_calloc(1, sizeof *in);
    if (!in) return pn_out_of_memory(probe->error);
    in->probe = probe;
    pennon_status status = tally_column(in, field_id);
    *out = entries.count > in->tally.count ? PN_HAS_MORE_ENTRIES
           : entries.sum == in->tally.sum  ? PN_AGREES
                                           : PN_LACKS_ENTRIES;
    pn_fragment_reader_close(in->fragments);
    pn_array_release(&in->rows);
    pn_buffer_release(&in->labels);
    pn_free(in);
    return status;
}

typedef struct verdict {
    pn_cached cached;
    bool is_whole, may_have_old_keys;
} verdict;

static pennon_status judge(pn_scalar_probe *probe, const pn_scalar_kind *kind, int32_t field_id,
                           verdict *out) {
    const pn_segment *segment = probe->segment;
    PN_TRY(pn_scalar_probe_open(probe, kind->entry_file));
    /* A merge keeps old keys, and a release that wrote them did not write format 2.2 by default.
     * A file with checksums is Pennon's, which takes its keys from the column. */
    const pn_file *file = probe->file.reader.file;
    out->may_have_old_keys = (segment->doubts & PN_MAY_HAVE_OLD_KEYS) ||
                             (file->format < PN_FORMAT_2_2 && !file->checksums);
    out->is_whole = true;
    bool is_doubtful = segment->doubts & PN_MAY_LACK_ROWS;
    if (segment->kind == PN_INDEX_BTREE) {
        const uint64_t entries = probe->file.rows;
        out->is_whole = entries >= segment->covered_rows;
        out->may_have_old_keys =
            entries > segment->covered_physical_rows ||
            (out->may_have_old_keys && entries < segment->covered_physical_rows);
        if (!out->is_whole || entries == segment->covered_physical_rows) return PENNON_OK;
        is_doubtful |=
            segment->doubts & PN_MAY_HIDE_LOSS && entries > segment->covered_physical_rows;
    }
    if (!is_doubtful) return PENNON_OK;
    pn_agreement agreement;
    PN_TRY(compare(probe, kind, field_id, &agreement));
    out->is_whole = agreement == PN_AGREES;
    out->may_have_old_keys = false;
    return PENNON_OK;
}

static void destroy(pn_cached *item) { pn_free(item); }

pennon_status pn_scalar_probe_vet(pn_scalar_probe *probe, const pn_scalar_kind *kind,
                                  int32_t field_id) {
    const pn_segment *segment = probe->segment;
    if (!kind->tally) return PENNON_OK;
    pn_cache *cache = probe->snapshot->cache;
    const pn_cache_key key = {pn_segment_identity(probe->snapshot, segment), PN_CACHE_INDEX_VERDICT,
                              segment->basis, segment->doubts};
    verdict *found = (verdict *)pn_cache_find(cache, key);
    pennon_status status = PENNON_OK;
    if (!found) {
        found = pn_calloc(1, sizeof *found);
        if (!found) return pn_out_of_memory(probe->error);
        pn_cached_init(&found->cached, sizeof *found, destroy);
        status = judge(probe, kind, field_id, found);
        if (status == PENNON_OK) pn_cache_add(cache, key, &found->cached);
    }
    probe->may_have_old_keys = found->may_have_old_keys;
    if (status == PENNON_OK && !found->is_whole)
        status = pn_unsupported(probe->error, PENNON_REASON_ENCODING, PN_DISAGREEMENT);
    pn_cached_release(&found->cached);
    return status;
}

static pennon_status end_probe(pn_scalar_probe *probe, pennon_status status) {
    pn_scalar_probe_close(probe);
    pn_buffer_release(&probe->positions);
    return status;
}

pennon_status pn_segment_vet(const pn_snapshot *snapshot, const pn_index_list *list,
                             const pn_index *index, const pn_segment *segment, pn_workspace *work,
                             pennon_error *error) {
    pn_scalar_probe probe = {snapshot, list, work, .error = error, .segment = segment};
    return end_probe(
        &probe, pn_scalar_probe_vet(&probe, pn_scalar_kind_of(segment->kind), index->field_ids[0]));
}

pennon_status pn_segment_compare(const pn_snapshot *snapshot, const pn_index_list *list,
                                 const pn_index *index, const pn_segment *segment,
                                 pn_workspace *work, pn_agreement *out, pennon_error *error) {
    const pn_scalar_kind *kind = pn_scalar_kind_of(segment->kind);
    pn_scalar_probe probe = {snapshot, list, work, .error = error, .segment = segment};
    *out = PN_AGREES;
    return end_probe(&probe,
                     kind->tally ? compare(&probe, kind, index->field_ids[0], out) : PENNON_OK);
}
