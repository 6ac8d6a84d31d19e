#include "exec/scan/scanner.h"

#include "arrow/layouts.h"
#include "exec/batch.h"
#include "exec/scan/filter_step.h"
#include "table/deletions.h"

/* While more than one row in this many is left, a step reads all rows: that beats picking. */
enum { DENSE = 12 };

struct pn_scanner {
    pn_run *run;
    const pn_snapshot *snapshot;
    const pn_filter *filter;
    const pn_index_matches *matches; /* may be NULL */
    pn_workspace work;
    pn_fragment_reader *reader;
    pn_step_runner *steps;
    const pn_fragment *deletions_of;
    pn_deletions *deletions;
    size_t part_rows; /* the most that the filter's columns have room for, as far as we know */
    pn_buffer mask, picks, passed;
    pn_layouts layouts;
};

/* The rows of a part that are still in: first as a mask, and as picks once few are left. */
typedef struct survivors {
    pn_rows part;
    size_t count;
    uint8_t *mask;
    uint32_t *picks;
    bool has_mask, is_picked; /* with neither, all are in */
} survivors;

pennon_status pn_scanner_create(pn_run *run, const pn_snapshot *snapshot, const pn_filter *filter,
                                pn_scanner **out, pennon_error *error) {
    pn_scanner *scanner = *out = pn_malloc(sizeof *scanner);
    if (!scanner) return pn_out_of_memory(error);
    pn_memory *memory = run->context->memory;
    *scanner =
        (pn_scanner){.run = run, .snapshot = snapshot, .filter = filter, .part_rows = SIZE_MAX};
    scanner->mask.memory = scanner->picks.memory = scanner->passed.memory = memory;
    scanner->matches = pn_run_index_matches(run, filter);
    pn_run_workspace(run, &scanner->work);
    pennon_status status =
        pn_fragment_reader_create(snapshot, &scanner->work, &scanner->reader, error);
    if (status == PENNON_OK && filter)
        status = pn_step_runner_create(run, filter, scanner->reader, &scanner->work,
                                       &scanner->steps, error);
    if (status != PENNON_OK) {
        pn_scanner_close(scanner);
        *out = NULL;
    }
    return status;
}

void pn_scanner_close(pn_scanner *scanner) {
    if (!scanner) return;
    pn_step_runner_close(scanner->steps);
    pn_fragment_reader_close(scanner->reader);
    pn_cached_release((pn_cached *)scanner->deletions);
    pn_workspace_release(&scanner->work);
    pn_buffer_release(&scanner->mask);
    pn_buffer_release(&scanner->picks);
    pn_buffer_release(&scanner->passed);
    pn_free(scanner);
}

static pennon_status load_deletions(pn_scanner *scanner, const pn_fragment *fragment,
                                    pennon_error *error) {
    if (scanner->deletions_of == fragment) return PENNON_OK;
    pn_cached_release((pn_cached *)scanner->deletions);
    scanner->deletions = NULL;
    scanner->deletions_of = NULL;
    PN_TRY(pn_deletions_load(scanner->snapshot, fragment, &scanner->work.traffic,
                             &scanner->deletions, error));
    scanner->deletions_of = fragment;
    return PENNON_OK;
}

static void turn_into_picks(survivors *in) {
    if (in->is_picked) return;
    in->is_picked = true;
    if (in->count == in->part.count) {
        for (size_t i = 0; i < in->count; i++) in->picks[i] = (uint32_t)i;
    } else if (in->count) {
        pn_bitmap_positions(in->mask, in->part.count, in->picks);
    }
}

static pennon_status run_step(pn_scanner *scanner, const pn_fragment *fragment, size_t step,
                              survivors *in, pennon_error *error) {
    const uint8_t *passed;
    bool needs_picks = in->count * DENSE < in->part.count ||
                       (scanner->filter->steps[step].can_fail && in->count < in->part.count);
    if (!in->is_picked && !needs_picks) {
        PN_TRY(pn_step_runner_run(scanner->steps, step, fragment, in->part, &passed, error));
        if (in->has_mask) pn_bitmap_and(in->mask, passed, in->part.count);
        if (!in->has_mask) memcpy(in->mask, passed, pn_bitmap_size(in->part.count));
        in->has_mask = true;
        in->count = pn_bitmap_count(in->mask, 0, in->part.count);
        return PENNON_OK;
    }
    turn_into_picks(in);
    const pn_rows rows = {in->part.first, in->count, in->picks};
    PN_TRY(pn_step_runner_run(scanner->steps, step, fragment, rows, &passed, error));
    PN_TRY(pn_buffer_reset(&scanner->passed, in->count * sizeof(uint32_t), error));
    uint32_t *kept = (uint32_t *)scanner->passed.data;
    in->count = pn_bitmap_positions(passed, in->count, kept);
    for (size_t i = 0; i < in->count; i++) in->picks[i] = in->picks[kept[i]];
    return PENNON_OK;
}

/* Keeps the rows that have a bit in a bitmap of the whole fragment. */
static pennon_status keep_marked(pn_scanner *scanner, const uint8_t *marked, survivors *in,
                                 pennon_error *error) {
    PN_TRY(pn_buffer_reset(&scanner->passed, pn_bitmap_size(in->part.count), error));
    pn_bitmap_gather(in->has_mask ? scanner->passed.data : in->mask, 0, marked, in->part);
    if (in->has_mask) pn_bitmap_and(in->mask, scanner->passed.data, in->part.count);
    in->has_mask = true;
    in->count = pn_bitmap_count(in->mask, 0, in->part.count);
    return PENNON_OK;
}

static pennon_status sift(pn_scanner *scanner, const pn_fragment *fragment, survivors *in,
                          pennon_error *error) {
    const pn_index_matches *matches = scanner->matches;
    const pn_row_set *set = matches ? pn_index_matches_rows(matches, fragment) : NULL;
    in->count = set && set->extent == PN_NO_ROWS ? 0 : in->part.count;
    PN_TRY(pn_buffer_reset(&scanner->mask, pn_bitmap_size(in->count), error));
    in->mask = scanner->mask.data;
    if (set && set->bits) PN_TRY(keep_marked(scanner, set->bits, in, error));
    if (scanner->deletions && in->count)
        PN_TRY(keep_marked(scanner, scanner->deletions->live, in, error));
    for (size_t step = 0; scanner->filter && step < scanner->filter->step_count && in->count;
         step++) {
        if (!matches || !pn_index_matches_settles(matches, fragment, step))
            PN_TRY(run_step(scanner, fragment, step, in, error));
    }
    return PENNON_OK;
}

/* The range is one part, unless the filter's columns are too large for that. */
static pennon_status select_rows(pn_scanner *scanner, pn_range range, bool wants_picks,
                                 pn_rows *out, pennon_error *error) {
    *out = pn_rows_range(range.first, range.count);
    PN_TRY(load_deletions(scanner, range.fragment, error));
    if (!scanner->deletions && !scanner->filter) return PENNON_OK;
    PN_TRY(pn_buffer_reset(&scanner->picks, range.count * sizeof(uint32_t), error));
    uint32_t *picks = (uint32_t *)scanner->picks.data;

    enum { FITS_TO_GROW = 4 }; /* a part that does not fit is work thrown away */
    size_t found = 0, fits = 0;
    for (size_t done = 0; done < range.count;) {
        size_t rows = pn_min(range.count - done, scanner->part_rows);
        survivors in = {.part = pn_rows_range(range.first + done, rows), .picks = picks + found};
        pennon_status status = sift(scanner, range.fragment, &in, error);
        if (pn_retry_with_half(status, error, &rows)) {
            scanner->part_rows = rows;
            fits = 0;
            continue;
        }
        PN_TRY(status);
        if (in.count == range.count) return PENNON_OK;
        if (wants_picks) turn_into_picks(&in);
        for (size_t i = 0; wants_picks && done && i < in.count; i++) in.picks[i] += (uint32_t)done;
        found += in.count;
        done += rows;
        if (++fits % FITS_TO_GROW == 0) scanner->part_rows *= 2;
    }
    if (scanner->part_rows < range.count) scanner->part_rows *= 2;
    *out = (pn_rows){range.first, found, picks};
    return PENNON_OK;
}

pennon_status pn_scanner_select(pn_scanner *scanner, pn_range range, pn_rows *out,
                                pennon_error *error) {
    pennon_status status = select_rows(scanner, range, true, out, error);
    pn_run_collect(scanner->run, &scanner->work);
    return status;
}

pennon_status pn_scanner_count(pn_scanner *scanner, pn_range range, uint64_t *out,
                               pennon_error *error) {
    pn_rows rows;
    pennon_status status = select_rows(scanner, range, false, &rows, error);
    pn_run_collect(scanner->run, &scanner->work);
    *out = rows.count;
    return status;
}

pennon_status pn_scanner_read(pn_scanner *scanner, const pn_fragment *fragment,
                              const pn_field *field, pn_rows rows, pn_array *out,
                              pennon_error *error) {
    pennon_status status = pn_fragment_read(scanner->reader, fragment, field, rows, out, error);
    pn_run_collect(scanner->run, &scanner->work);
    return status;
}

static pennon_status check_maps(const pn_field *field, const pn_array *array, pennon_error *error) {
    PN_TRY(pn_array_check_map(array, field, error));
    for (size_t i = 0; i < array->child_count; i++)
        PN_TRY(check_maps(&field->type.children[i], &array->children[i], error));
    return PENNON_OK;
}

/* What the filter has just decoded is not read again. */
static pennon_status read_values(pn_scanner *scanner, const pn_fragment *fragment,
                                 const pn_field *field, pn_rows rows, pn_array *out,
                                 pennon_error *error) {
    const pn_array *held =
        scanner->steps ? pn_step_runner_find(scanner->steps, fragment, field, &rows) : NULL;
    return held ? pn_array_append(out, held, rows, error)
                : pn_fragment_read(scanner->reader, fragment, field, rows, out, error);
}

/* A column stays coded while all its rows are from one page, and outnumber the entries: a batch
 * keeps its dictionary alive, and a host goes through all of that for each batch. */
static pennon_status read_column(pn_scanner *scanner, const pn_fragment *fragment,
                                 const pn_field *field, pn_rows rows, pn_array *out,
                                 pennon_error *error) {
    pn_coded coded = {0};
    if (pn_is_coded_column(out, field)) PN_TRY(pn_coded_column_expand(out, error));
    if (out->length == 0 && rows.count && pn_layouts_take_codes(scanner->layouts, field))
        PN_TRY(pn_fragment_read_coded(scanner->reader, fragment, field, rows, out, &coded, error));
    if (!coded.codes) return read_values(scanner, fragment, field, rows, out, error);
    PN_TRY(pn_coded_column_fill(out, coded.dictionary, coded.codes, coded.validity, rows.count,
                                error));
    const bool is_small =
        coded.values->length <= rows.count && pn_array_bytes(coded.values) <= PN_BATCH_BYTES;
    return is_small ? PENNON_OK : pn_coded_column_expand(out, error);
}

pennon_status pn_scanner_read_columns(pn_scanner *scanner, const pn_fragment *fragment,
                                      const pn_field *fields, size_t count, pn_rows rows,
                                      pn_array *arrays, pennon_error *error) {
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < count; i++) {
        status = read_column(scanner, fragment, &fields[i], rows, &arrays[i], error);
        if (status == PENNON_OK) status = check_maps(&fields[i], &arrays[i], error);
    }
    pn_run_collect(scanner->run, &scanner->work);
    return status;
}

void pn_scanner_keep_codes(pn_scanner *scanner, uint64_t layouts) { scanner->layouts = layouts; }

void pn_scanner_expect_hits(pn_scanner *scanner, bool expects) {
    scanner->work.traffic.notes_misses = expects;
}
