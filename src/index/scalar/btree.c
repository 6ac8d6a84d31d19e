/* A BTREE is every key beside its row, sorted, and cut into pages.
 *
 *   page_data.lance     values, ids
 *   page_lookup.lance   min, max: the first and last value of each page; page_idx
 *                       metadata "batch_size": the rows of a page
 *
 * The order is nulls, negative NaNs, all other values, positive NaNs. */
#include <math.h>

#include "index/scalar/agreement.h"

#include "base/digits.h"

enum { MIN, MAX, PAGE_NUMBERS }; /* the columns of the summary */
enum { KEYS, ROWS };             /* and of a run of pages */
enum {
    RUN_ROWS = 128 << 10,
    LONGEST_RUN = 256,
    MOST_PAGE_ROWS = 1 << 24,
    TESTS_PER_MATCH = 4 /* testing this many keys costs as much as marking a row */
};

typedef enum rank { NULLS, NEGATIVE_NANS, OTHERS, POSITIVE_NANS } rank;

static rank rank_of(const pn_value *key) {
    if (key->kind == PN_VALUE_NULL) return NULLS;
    if (key->kind != PN_VALUE_FLOAT || !isnan(key->real)) return OTHERS;
    return signbit(key->real) ? NEGATIVE_NANS : POSITIVE_NANS;
}

static int compare_keys(pn_value a, pn_value b) {
    return rank_of(&a) != rank_of(&b) ? (int)rank_of(&a) - (int)rank_of(&b)
                                      : pn_value_compare(&a, &b);
}

static pn_value key_at(const pn_scalar_probe *probe, const pn_index_part *part, size_t column,
                       size_t row) {
    return pn_value_at(&part->columns[column], probe->question->type, row);
}

pennon_status pn_btree_check_layout(const pn_index_file *summary, pennon_error *error) {
    pn_bytes is_spread = pn_field_metadata(summary->schema, "range_partitioned");
    if (!pn_bytes_equal(is_spread, pn_bytes_of("true"))) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_ENCODING, "its pages are spread over several files");
}

static pennon_status read_page_rows(pn_scalar_probe *probe, uint64_t *out) {
    const pn_field *schema = probe->file.schema;
    PN_TRY(pn_btree_check_layout(&probe->file, probe->error));
    pn_bytes digits = pn_field_metadata(schema, "batch_size");
    if (!digits.data) digits = pn_bytes_of("4096");
    if (pn_parse_digits(digits, 1, MOST_PAGE_ROWS, out)) return PENNON_OK;
    return pn_corrupt(probe->error, "its page size is not a number from 1 to %d", MOST_PAGE_ROWS);
}

static pennon_status read_summary(pn_scalar_probe *probe, pn_rows pages, pn_index_part *out) {
    PN_TRY(read_page_rows(probe, &out->page_rows));
    PN_TRY(pn_index_file_prefetch(&probe->file, &pages, 1, probe->error));
    PN_TRY(pn_scalar_probe_read(probe, "min", probe->question->type, pages, &out->columns[MIN]));
    PN_TRY(pn_scalar_probe_read(probe, "max", probe->question->type, pages, &out->columns[MAX]));
    PN_TRY(pn_scalar_probe_read(probe, "page_idx", &(pn_type){.id = PN_UINT32}, pages,
                                &out->columns[PAGE_NUMBERS]));
    pn_value last = pn_value_null();
    for (size_t page = 0; page < pages.count; page++) {
        pn_value min = key_at(probe, out, MIN, page), max = key_at(probe, out, MAX, page);
        if (compare_keys(last, min) > 0 || compare_keys(min, max) > 0 ||
            pn_uint_at(out->columns[PAGE_NUMBERS].values.data, 4, page) != page)
            return pn_corrupt(probe->error, "page %zu is out of order", page);
        last = max;
    }
    return PENNON_OK;
}

static size_t longest_run(const pn_index_part *summary) {
    return pn_min(pn_div_up(RUN_ROWS, summary->page_rows), LONGEST_RUN);
}

/* Some writers take deleted rows out of the pages and keep the summary, so that keys slide into
 * earlier pages. A run is therefore read with the row before it, which must end its own page. */
static pn_rows rows_of(const pn_scalar_probe *probe, const pn_index_part *summary,
                       pn_entries pages) {
    uint64_t first = pages.first * summary->page_rows - (pages.first != 0);
    uint64_t end = pn_min((pages.first + pages.count) * summary->page_rows, probe->file.rows);
    return pn_rows_range(first, end - first);
}

/* A remote file gives these pages and the next ones that will be read in one round of requests. */
static pennon_status prefetch_from(pn_scalar_probe *probe, const pn_index_part *summary,
                                   pn_entries pages) {
    enum { MOST_RUNS = 64, ENOUGH_ROWS = 4 * RUN_ROWS };
    if (pages.first < probe->prefetched_end || !pn_object_can_prefetch(probe->file.reader.object))
        return PENNON_OK;
    pn_rows ranges[MOST_RUNS];
    size_t count = 0, rows = 0;
    do {
        ranges[count] = rows_of(probe, summary, pages);
        rows += ranges[count++].count;
        probe->prefetched_end = pages.first + pages.count;
    } while (count < MOST_RUNS && rows < ENOUGH_ROWS &&
             pn_scalar_probe_next_unread(probe, summary, longest_run(summary), &pages));
    return pn_index_file_prefetch(&probe->file, ranges, count, probe->error);
}

static pennon_status read_pages(pn_scalar_probe *probe, pn_entries pages,
                                const pn_index_part *summary, pn_index_part *out) {
    PN_TRY(pn_scalar_probe_open(probe, PN_BTREE_PAGE_FILE));
    if (pn_div_up(probe->file.rows, summary->page_rows) == summary->columns[MIN].length) {
        const pn_rows rows = rows_of(probe, summary, pages);
        PN_TRY(prefetch_from(probe, summary, pages));
        PN_TRY(pn_scalar_probe_read(probe, "values", probe->question->type, rows,
                                    &out->columns[KEYS]));
        PN_TRY(pn_scalar_probe_read(probe, "ids", &(pn_type){.id = PN_UINT64}, rows,
                                    &out->columns[ROWS]));
        if (pages.first == 0 || compare_keys(key_at(probe, out, KEYS, 0),
                                             key_at(probe, summary, MAX, pages.first - 1)) == 0)
            return PENNON_OK;
    }
    return pn_corrupt(probe->error, "its pages are not where its summary has them");
}

static pn_block block_of(const pn_scalar_probe *probe, const pn_index_part *summary,
                         pn_entries pages) {
    pn_value min = key_at(probe, summary, MIN, pages.first);
    pn_value max = key_at(probe, summary, MAX, pages.first + pages.count - 1);
    rank from = rank_of(&min), to = rank_of(&max);
    return (pn_block){
        .has_nulls = from == NULLS,
        .has_nans = pn_is_float(probe->question->type->id) &&
                    ((from <= NEGATIVE_NANS && to >= NEGATIVE_NANS) || to == POSITIVE_NANS),
        .has_others = from <= OTHERS && to >= OTHERS,
        .low = from == OTHERS ? min : pn_value_null(),
        .high = to == OTHERS ? max : pn_value_null(),
    };
}

/* Halves the pages until a verdict is clear, and adds up what the chosen ones will cost. */
static void choose_pages(pn_scalar_probe *probe, const pn_index_part *summary, pn_entries pages,
                         uint64_t *cost) {
    if (pages.count == 0 || *cost > probe->budget) return;
    const pn_block block = block_of(probe, summary, pages);
    pn_verdict verdict = pn_question_judge(probe->question, &block);
    if (verdict == PN_SOME_MAY_PASS && pages.count > 1) {
        size_t half = pages.count / 2;
        choose_pages(probe, summary, (pn_entries){pages.first, half}, cost);
        choose_pages(probe, summary, (pn_entries){pages.first + half, pages.count - half}, cost);
    } else if (verdict != PN_NONE_PASS) {
        pn_bitmap_fill(probe->chosen.data, pages.first, pages.count, true);
        *cost += pages.count * summary->page_rows / (verdict == PN_ALL_PASS ? 1 : TESTS_PER_MATCH);
    }
}

static pennon_status add_matches(pn_scalar_probe *probe, const pn_index_part *run) {
    const size_t length = run->columns[KEYS].length;
    PN_TRY(pn_scalar_probe_test(probe, &run->columns[KEYS], &probe->passed));
    return pn_scalar_probe_add(probe, (const uint64_t *)run->columns[ROWS].values.data, 0,
                               probe->passed.data, length);
}

static pennon_status search(pn_scalar_probe *probe, const pn_index_part *summary) {
    const size_t total = summary->columns[MIN].length;
    uint64_t cost = 0;
    probe->chosen.size = 0;
    PN_TRY(pn_buffer_append_zeros(&probe->chosen, pn_bitmap_size(total), probe->error));
    choose_pages(probe, summary, (pn_entries){0, total}, &cost);
    probe->has_declined = cost > probe->budget;
    if (probe->has_declined) return PENNON_OK;
    return pn_scalar_probe_each_run(probe, summary, longest_run(summary), read_pages, add_matches);
}

static pennon_status tally_rows(pn_scalar_probe *probe, pn_rows rows, pn_array *columns,
                                pn_tally *out) {
    PN_TRY(pn_scalar_probe_read(probe, "values", NULL, rows, &columns[KEYS]));
    PN_TRY(pn_scalar_probe_read(probe, "ids", &(pn_type){.id = PN_UINT64}, rows, &columns[ROWS]));
    PN_TRY(pn_buffer_reset(&probe->positions, rows.count * sizeof(uint64_t), probe->error));
    uint64_t *keys = (uint64_t *)probe->positions.data;
    for (size_t i = 0; i < rows.count; i++) keys[i] = pn_key_hash(&columns[KEYS], i);
    return pn_tally_add(probe, keys, 1, (const uint64_t *)columns[ROWS].values.data, rows.count,
                        out);
}

static pennon_status tally(pn_scalar_probe *probe, pn_tally *out) {
    PN_TRY(pn_scalar_probe_open(probe, PN_BTREE_PAGE_FILE));
    for (uint64_t first = 0; first < probe->file.rows; first += RUN_ROWS) {
        const pn_rows rows = pn_rows_range(first, pn_min(probe->file.rows - first, RUN_ROWS));
        pn_array columns[2] = {0};
        pennon_status status = tally_rows(probe, rows, columns, out);
        pn_array_release(&columns[KEYS]);
        pn_array_release(&columns[ROWS]);
        PN_TRY(status);
    }
    return PENNON_OK;
}

const pn_scalar_kind pn_btree_kind = {PN_BTREE_SUMMARY_FILE, read_summary, search,
                                      PN_BTREE_PAGE_FILE, .tally = tally};
