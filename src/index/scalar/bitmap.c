/* A BITMAP has a set of rows for each distinct value, and a LABEL_LIST for each distinct item of
 * its lists.
 *
 *   bitmap_page_lookup.lance   keys, in any order; bitmaps
 *   a bitmap                   u32 groups, then for each: u32 high half of its rows' names,
 *                              u32 size, and the low halves as a Roaring bitmap of that size
 *
 * A size of 0 stands for a whole fragment. */
#include <math.h>

#include "base/wire/roaring.h"
#include "index/scalar/agreement.h"

enum {
    LONGEST_RUN = 256,
    MATCHES_PER_COST = 2 /* rows are marked in order, which is cheaper than a btree's way */
};

typedef struct group {
    pn_scalar_probe *probe;
    uint64_t high;
    const pn_fragment *fragment; /* if `high` names one that still exists */
} group;

static pennon_status read_keys(pn_scalar_probe *probe, pn_rows all, pn_index_part *out) {
    return pn_scalar_probe_read(probe, "keys", probe->question->type, all, out->columns);
}

static pennon_status read_bitmaps(pn_scalar_probe *probe, pn_entries keys,
                                  const pn_index_part *summary, pn_index_part *out) {
    (void)summary;
    PN_TRY(pn_scalar_probe_open(probe, PN_BITMAP_FILE));
    return pn_scalar_probe_read(probe, "bitmaps", &(pn_type){.id = PN_BINARY},
                                pn_rows_range(keys.first, keys.count), out->columns);
}

static pennon_status add_block(void *user, uint32_t first, const uint8_t *bits,
                               pennon_error *error) {
    const group *in = user;
    if (!in->fragment)
        return pn_scalar_probe_add(in->probe, NULL, in->high << 32 | first, bits, PN_ROARING_BLOCK);
    const uint64_t rows = in->fragment->rows;
    if (first >= rows)
        return pn_corrupt(error, "it names rows beyond the end of fragment %" PRIu64, in->high);
    pn_row_set *found = pn_scalar_probe_found(in->probe, in->fragment);
    PN_TRY(pn_row_set_spell_out(found, rows, error));
    pn_bitmap_or(found->bits + first / 8, bits, pn_min(rows - first, PN_ROARING_BLOCK));
    return PENNON_OK;
}

static pennon_status add_group(void *user, uint32_t high, pn_bytes lows) {
    pn_scalar_probe *probe = user;
    group in = {probe, high,
                probe->segment->stores_ids ? NULL : pn_snapshot_fragment(probe->snapshot, high)};
    pn_row_set *found = pn_scalar_probe_found(probe, in.fragment);
    if (in.fragment && !found) return PENNON_OK;
    pn_cursor roaring = pn_cursor_over(lows);
    if (lows.size) return pn_roaring_walk(&roaring, add_block, &in, probe->error);
    if (!found)
        return pn_unsupported(probe->error, PENNON_REASON_ENCODING,
                              "it names all of a fragment that is gone");
    pn_row_set_reset(found, PN_ALL_ROWS);
    return PENNON_OK;
}

typedef pennon_status group_fn(void *user, uint32_t high, pn_bytes lows);

static pennon_status each_group(pn_bytes bitmap, group_fn *visit, void *user, pennon_error *error) {
    pn_cursor in = pn_cursor_over(bitmap);
    for (uint32_t groups = pn_cursor_u32le(&in); groups && !in.overrun; groups--) {
        uint32_t high = pn_cursor_u32le(&in);
        pn_bytes lows = pn_cursor_bytes(&in, pn_cursor_u32le(&in));
        if (!in.overrun) PN_TRY(visit(user, high, lows));
    }
    return in.overrun ? pn_corrupt(error, "a bitmap is cut short") : PENNON_OK;
}

static pennon_status add_bitmaps(pn_scalar_probe *probe, const pn_index_part *run) {
    for (size_t i = 0; i < run->columns->length; i++)
        PN_TRY(each_group(pn_array_value(run->columns, i), add_group, probe, probe->error));
    return PENNON_OK;
}

/* Some writers mistake one NaN's rows for another's when they rewrite the index, and lose them. */
static pennon_status check_nans(const pn_scalar_probe *probe, const pn_array *keys) {
    size_t nans = 0;
    for (size_t i = 0; pn_is_float(probe->question->type->id) && i < keys->length; i++) {
        if (!pn_bit(probe->chosen.data, i)) continue;
        pn_value key = pn_value_at(keys, probe->question->type, i);
        nans += key.kind == PN_VALUE_FLOAT && isnan(key.real);
    }
    if (nans < 2) return PENNON_OK;
    return pn_unsupported(probe->error, PENNON_REASON_TYPE, "it has several kinds of NaN");
}

/* Keys are taken to be equally common. A single one is always worth reading, as it takes at most
 * a bit for each row. */
static pennon_status search(pn_scalar_probe *probe, const pn_index_part *summary) {
    const size_t total = summary->columns->length;
    PN_TRY(pn_scalar_probe_test(probe, summary->columns, &probe->chosen));
    size_t keys = pn_bitmap_count(probe->chosen.data, 0, total);
    probe->has_declined =
        keys > 1 &&
        pn_times(keys, probe->segment->covered_rows) / total / MATCHES_PER_COST > probe->budget;
    if (probe->has_declined) return PENNON_OK;
    PN_TRY(check_nans(probe, summary->columns));
    return pn_scalar_probe_each_run(probe, summary, LONGEST_RUN, read_bitmaps, add_bitmaps);
}

typedef struct counter {
    pn_scalar_probe *probe;
    pn_tally *tally;
    uint64_t key, high;
    pn_array keys, bitmaps;
} counter;

static pennon_status tally_block(void *user, uint32_t first, const uint8_t *bits,
                                 pennon_error *error) {
    counter *in = user;
    pn_buffer *room = &in->probe->positions;
    PN_TRY(pn_buffer_reset(room, PN_ROARING_BLOCK * sizeof(uint64_t), error));
    uint64_t *names = (uint64_t *)room->data;
    size_t count = 0;
    for (size_t i = 0; (i = pn_bitmap_find(bits, i, PN_ROARING_BLOCK, true)) < PN_ROARING_BLOCK;
         i++)
        names[count++] = (in->high << 32 | first) + i;
    return pn_tally_add(in->probe, &in->key, 0, names, count, in->tally);
}

static pennon_status tally_group(void *user, uint32_t high, pn_bytes lows) {
    counter *in = user;
    if (lows.size == 0)
        return pn_unsupported(in->probe->error, PENNON_REASON_ENCODING,
                              "it names a whole fragment, which cannot be checked");
    in->high = high;
    pn_cursor roaring = pn_cursor_over(lows);
    return pn_roaring_walk(&roaring, tally_block, in, in->probe->error);
}

static pennon_status tally_run(counter *in, pn_rows rows) {
    pn_scalar_probe *probe = in->probe;
    PN_TRY(pn_scalar_probe_read(probe, "keys", NULL, rows, &in->keys));
    PN_TRY(pn_scalar_probe_read(probe, "bitmaps", &(pn_type){.id = PN_BINARY}, rows, &in->bitmaps));
    for (size_t i = 0; i < rows.count; i++) {
        in->key = pn_key_hash(&in->keys, i);
        PN_TRY(each_group(pn_array_value(&in->bitmaps, i), tally_group, in, probe->error));
    }
    return PENNON_OK;
}

static pennon_status tally(pn_scalar_probe *probe, pn_tally *out) {
    PN_TRY(pn_scalar_probe_open(probe, PN_BITMAP_FILE));
    for (uint64_t first = 0; first < probe->file.rows; first += LONGEST_RUN) {
        counter in = {probe, .tally = out};
        pennon_status status =
            tally_run(&in, pn_rows_range(first, pn_min(probe->file.rows - first, LONGEST_RUN)));
        pn_array_release(&in.keys);
        pn_array_release(&in.bitmaps);
        PN_TRY(status);
    }
    return PENNON_OK;
}

const pn_scalar_kind pn_bitmap_kind = {PN_BITMAP_FILE, read_keys, search, PN_BITMAP_FILE,
                                       .tally = tally};
