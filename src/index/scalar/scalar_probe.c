#include "index/scalar/scalar_probe.h"

#include <math.h>
#include <stdlib.h>

#include "index/scalar/agreement.h"

/* A small file can claim any number of constant rows. */
enum { MOST_ENTRIES = 4 << 20, MOST_COLUMN_BYTES = 256 << 20 };

const pn_scalar_kind *pn_scalar_kind_of(pn_index_kind kind) {
    switch (kind) {
    case PN_INDEX_BTREE: return &pn_btree_kind;
    case PN_INDEX_BITMAP:
    case PN_INDEX_LABEL_LIST: return &pn_bitmap_kind;
    case PN_INDEX_ZONEMAP: return &pn_zonemap_kind;
    case PN_INDEX_BLOOM_FILTER: return &pn_bloom_filter_kind;
    case PN_INDEX_NGRAM: return &pn_ngram_kind;
    default: return NULL;
    }
}

static void destroy_part(pn_cached *item) {
    pn_index_part *part = (pn_index_part *)item;
    for (size_t i = 0; i < PN_PART_COLUMNS; i++) pn_array_release(&part->columns[i]);
    pn_free(part);
}

/* A summary has no entries. */
static pn_cache_key key_of(const pn_scalar_probe *probe, pn_entries entries) {
    return (pn_cache_key){pn_segment_identity(probe->snapshot, probe->segment),
                          PN_CACHE_SCALAR_PART, probe->segment->reading,
                          entries.first << 16 | entries.count};
}

/* The cached part, or else an empty one to be read and kept; NULL when memory runs out. */
static pn_index_part *find_part(const pn_scalar_probe *probe, pn_entries entries, bool *is_new) {
    pn_index_part *part =
        (pn_index_part *)pn_cache_find(probe->snapshot->index_cache, key_of(probe, entries));
    *is_new = !part;
    if (*is_new) part = pn_calloc(1, sizeof *part);
    if (*is_new && part) pn_cached_init(&part->cached, sizeof *part, destroy_part);
    return part;
}

static void keep_part(const pn_scalar_probe *probe, pn_entries entries, pn_index_part *part) {
    for (const pn_array *array = part->columns; array < part->columns + PN_PART_COLUMNS; array++)
        part->cached.size +=
            array->validity.capacity + array->offsets.capacity + array->values.capacity;
    pn_cache_add(probe->snapshot->index_cache, key_of(probe, entries), &part->cached);
}

void pn_scalar_probe_close(pn_scalar_probe *probe) {
    pn_index_file_close(&probe->file);
    probe->file_name = NULL;
}

static pennon_status read_summary(pn_scalar_probe *probe, const pn_scalar_kind *kind,
                                  pn_index_part *out) {
    PN_TRY(pn_scalar_probe_open(probe, kind->summary_file));
    if (probe->file.rows > MOST_ENTRIES)
        return pn_unsupported(probe->error, PENNON_REASON_LIMIT, "%s has more than %d entries",
                              kind->summary_file, MOST_ENTRIES);
    PN_TRY(kind->read_summary(probe, pn_rows_range(0, probe->file.rows), out));
    keep_part(probe, (pn_entries){0}, out);
    return PENNON_OK;
}

pennon_status pn_scalar_probe_run(pn_scalar_probe *probe, const pn_scalar_kind *kind) {
    probe->has_declined = false;
    bool is_new;
    pn_index_part *summary = find_part(probe, (pn_entries){0}, &is_new);
    if (!summary) return pn_out_of_memory(probe->error);
    pennon_status status = is_new ? read_summary(probe, kind, summary) : PENNON_OK;
    if (status == PENNON_OK) status = pn_scalar_probe_vet(probe, kind, probe->question->field_id);
    if (status == PENNON_OK) status = kind->search(probe, summary);
    pn_cached_release(&summary->cached);
    pn_scalar_probe_close(probe);
    return status;
}

static bool next_run(const pn_scalar_probe *probe, const pn_index_part *summary, size_t longest,
                     pn_entries *run) {
    const size_t total = summary->columns->length;
    run->first = pn_bitmap_find(probe->chosen.data, run->first + run->count, total, true);
    size_t end = pn_min(pn_round_up(run->first + 1, longest), total);
    run->count = pn_bitmap_find(probe->chosen.data, run->first, end, false) - run->first;
    return run->count != 0;
}

bool pn_scalar_probe_next_unread(const pn_scalar_probe *probe, const pn_index_part *summary,
                                 size_t longest, pn_entries *run) {
    while (next_run(probe, summary, longest, run)) {
        pn_cached *part = pn_cache_find(probe->snapshot->index_cache, key_of(probe, *run));
        if (!part) return true;
        pn_cached_release(part);
    }
    return false;
}

pennon_status pn_scalar_probe_each_run(pn_scalar_probe *probe, const pn_index_part *summary,
                                       size_t longest, pn_run_reader *read, pn_run_visitor *visit) {
    probe->prefetched_end = 0;
    for (pn_entries at = {0}; next_run(probe, summary, longest, &at);) {
        bool is_new;
        pn_index_part *run = find_part(probe, at, &is_new);
        if (!run) return pn_out_of_memory(probe->error);
        pennon_status status = is_new ? read(probe, at, summary, run) : PENNON_OK;
        if (status == PENNON_OK && is_new) keep_part(probe, at, run);
        if (status == PENNON_OK) status = visit(probe, run);
        pn_cached_release(&run->cached);
        PN_TRY(status);
    }
    return PENNON_OK;
}

pennon_status pn_scalar_probe_open(pn_scalar_probe *probe, const char *name) {
    if (probe->file_name && strcmp(probe->file_name, name) == 0) return PENNON_OK;
    pn_scalar_probe_close(probe);
    PN_TRY(pn_index_file_open(probe->snapshot, probe->segment, name, probe->work, &probe->file,
                              probe->error));
    probe->file_name = name;
    return PENNON_OK;
}

pennon_status pn_scalar_probe_read(pn_scalar_probe *probe, const char *column, const pn_type *type,
                                   pn_rows rows, pn_array *out) {
    const pn_field *field = pn_index_file_column(&probe->file, column);
    if (!field && !type)
        return pn_unsupported(probe->error, PENNON_REASON_TYPE, "%s has no column '%s'",
                              probe->file_name, column);
    if (!type) type = &field->type;
    if (!field || !pn_type_equal(&field->type, type))
        return pn_unsupported(probe->error, PENNON_REASON_TYPE, "%s has no column '%s' of type %s",
                              probe->file_name, column, pn_type_name(type).text);
    PN_TRY(pn_array_init(out, type, NULL, probe->error));
    pn_array_set_limit(out, MOST_COLUMN_BYTES);
    return pn_index_file_read(&probe->file, field, rows, out, probe->error);
}

static void weigh_in(pn_outcomes outcomes, bool *any, bool *all) {
    *any |= outcomes.most == PN_TRUTH_TRUE;
    *all &= outcomes.least == PN_TRUTH_TRUE;
}

pn_verdict pn_question_judge(const pn_question *question, const pn_block *block) {
    const pn_value nan = pn_value_float(NAN), infinity = pn_value_float(INFINITY);
    bool any = block->has_nulls && question->null_passes;
    bool all = !block->has_nulls || question->null_passes;
    if (block->has_nans) weigh_in(pn_bounds_test_run(question->bounds, &nan, &nan), &any, &all);
    if (block->has_others) {
        bool is_open = block->high.kind == PN_VALUE_NULL && pn_is_float(question->type->id);
        const pn_value *high = is_open ? &infinity : &block->high;
        weigh_in(pn_bounds_test_run(question->bounds, &block->low, high), &any, &all);
    }
    return !any ? PN_NONE_PASS : all ? PN_ALL_PASS : PN_SOME_MAY_PASS;
}

static int compare_values(const void *a, const void *b) { return pn_value_compare(a, b); }

pennon_status pn_scalar_probe_test(pn_scalar_probe *probe, const pn_array *keys, pn_buffer *out) {
    const pn_question *question = probe->question;
    PN_TRY(pn_buffer_reset(out, pn_bitmap_size(keys->length), probe->error));
    if (!question->labels)
        return pn_evaluator_run_on(probe->evaluator, question->condition, question->negated, keys,
                                   out->data, probe->error);
    memset(out->data, 0, out->size);
    for (size_t i = 0; i < keys->length; i++) {
        pn_value key = pn_value_at(keys, question->type, i);
        if (bsearch(&key, question->labels, question->label_count, sizeof key, compare_values))
            pn_bit_put(out->data, i, true);
    }
    return PENNON_OK;
}

static pennon_status add_row(pn_scalar_probe *probe, pn_address row) {
    pn_row_set *found = pn_scalar_probe_found(probe, row.fragment);
    if (!found) return PENNON_OK;
    if (row.row >= row.fragment->rows)
        return pn_corrupt(probe->error,
                          "it names row %" PRIu32 " of fragment %" PRIu32 ", which has %" PRIu64,
                          row.row, row.fragment->id, row.fragment->rows);
    if (!found->bits) PN_TRY(pn_row_set_spell_out(found, row.fragment->rows, probe->error));
    pn_bit_put(found->bits, row.row, true);
    return PENNON_OK;
}

/* Addresses come in the order of their keys, so looking for deletions is left to the scan, which
 * meets each fragment once. */
static pennon_status locate(pn_scalar_probe *probe, const uint64_t *stored, size_t count,
                            pn_address *out) {
    if (probe->segment->stores_ids)
        return pn_segment_locate(probe->snapshot, probe->list, probe->segment, stored, count,
                                 &probe->work->traffic, out, probe->error);
    const pn_fragment *fragment = NULL;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = pn_reuse_follow(&probe->list->reuse, stored[i]);
        if (!fragment || fragment->id != address >> 32)
            fragment = pn_snapshot_fragment(probe->snapshot, address >> 32);
        out[i] = (pn_address){fragment, (uint32_t)address};
    }
    return PENNON_OK;
}

pennon_status pn_scalar_probe_add(pn_scalar_probe *probe, const uint64_t *names, uint64_t first,
                                  const uint8_t *bits, size_t count) {
    enum { ADDRESSES_AT_ONCE = 512, IDS_AT_ONCE = 64 << 10 };
    const size_t at_once =
        pn_min(count, probe->segment->stores_ids ? IDS_AT_ONCE : ADDRESSES_AT_ONCE);
    PN_TRY(pn_buffer_reset(&probe->positions,
                           at_once * (sizeof(pn_address) + sizeof(uint64_t)) +
                               count * sizeof(uint32_t),
                           probe->error));
    pn_address *rows = (pn_address *)probe->positions.data;
    uint64_t *stored = (uint64_t *)(rows + at_once);
    uint32_t *picks = (uint32_t *)(stored + at_once);
    for (size_t left = pn_bitmap_positions(bits, count, picks), some; left; left -= some) {
        some = pn_min(left, at_once);
        for (size_t i = 0; i < some; i++, picks++)
            stored[i] = names ? names[*picks] : first + *picks;
        PN_TRY(locate(probe, stored, some, rows));
        for (size_t i = 0; i < some; i++) PN_TRY(add_row(probe, rows[i]));
    }
    return PENNON_OK;
}
