/* The rows to read are laid end to end and weighed by their stored bytes. Cuts are aimed at equal
 * weights, and one that falls near the edge of a fragment moves there.
 *
 *   fragments  |--0--|-1-|-2-|------------3------------|
 *   splits     |------0------|-----1------|-----2------|                                        */
#include "plan/splits.h"

#include "index/scalar/index_matches.h"
#include "plan/kind.h"

enum { DEFAULT_BYTES = 128 << 20, MOST_SPLITS = 1 << 20, NEAR_EDGE = 8 /* an eighth of a split */ };

/* Sizes are capped, so that sums over a manifest's untrusted numbers do not wrap. */
#define LARGEST_SIZE ((uint64_t)1 << 40)

typedef struct cutter {
    const pn_snapshot *snapshot;
    const pn_split_rule *rule;
    const pn_table_cut *rows;
    const pn_index_matches *matches;  /* may be NULL */
    uint64_t read_width, table_width; /* guessed bytes of a row: of what is read, and in all */
    const pn_fragment *begin, *end;   /* the fragments to read */
    pn_splits *out;                   /* without its arrays, it only counts */
    bool is_open;                     /* the last split takes more ranges */
} cutter;

/* a * b / c, where b <= c or the result is otherwise known to fit. */
static uint64_t scale(uint64_t a, uint64_t b, uint64_t c) {
    return c ? (uint64_t)((pn_uint128)a * b / c) : 0;
}

static uint64_t guess_width(const pn_type *type) {
    enum { STRING_BYTES = 32, LIST_ITEMS = 8 };
    if (pn_is_string(type->id) || pn_is_binary(type->id)) return STRING_BYTES;
    if (type->id == PN_DICTIONARY || type->id == PN_BOOL) return 1;
    uint64_t width = pn_type_width(type);
    for (size_t i = 0; i < type->child_count; i++) width += guess_width(&type->children[i].type);
    uint64_t items = type->id == PN_FIXED_LIST                     ? type->size
                     : type->id == PN_STRUCT || !type->child_count ? 1
                                                                   : LIST_ITEMS;
    return pn_min(pn_times(width, items), UINT32_MAX);
}

static cutter cutter_for(const pn_query *query, const pn_split_rule *rule, const pn_table_cut *rows,
                         pn_splits *out) {
    const pn_snapshot *snapshot = pn_query_snapshot(query);
    uint64_t width = guess_width(rows->columns), table_width = guess_width(&snapshot->schema.type);
    for (size_t i = 0; rows->filter && i < rows->filter->column_count; i++)
        width += guess_width(&rows->filter->columns[i].type);
    return (cutter){.snapshot = snapshot,
                    .rule = rule,
                    .rows = rows,
                    .read_width = pn_min(width, table_width),
                    .table_width = table_width,
                    .begin = rows->start.fragment ? rows->start.fragment : snapshot->fragments,
                    .end = snapshot->fragments + snapshot->fragment_count,
                    .out = out};
}

static uint64_t fragment_bytes(const cutter *cut, const pn_fragment *fragment) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < fragment->file_count; i++) {
        if (!fragment->files[i].size)
            return pn_min(pn_times(fragment->rows, cut->read_width), LARGEST_SIZE);
        bytes = pn_min(bytes + pn_min(fragment->files[i].size, LARGEST_SIZE), LARGEST_SIZE);
    }
    return scale(bytes, cut->read_width, cut->table_width);
}

/* A row weighs at least 1, so that rows can be shared out when no column is read. */
static uint64_t weight_of(const cutter *cut, pn_range range) {
    uint64_t bytes = scale(fragment_bytes(cut, range.fragment), range.count, range.fragment->rows);
    return pn_max(bytes, range.count);
}

static bool is_in_a_segment(const cutter *cut, const pn_fragment *fragment) {
    for (size_t i = 0; i < cut->rows->segment_count; i++) {
        if (pn_segment_covers(cut->rows->segments[i].segment, cut->snapshot, fragment)) return true;
    }
    return false;
}

/* The rows of a fragment that may be in the result. Which of them are deleted is not known here. */
static pn_range range_of(const cutter *cut, const pn_fragment *fragment) {
    const uint64_t last_position = cut->rows->has_end ? cut->rows->end : UINT64_MAX;
    uint64_t first = fragment == cut->begin ? cut->rows->start.row : 0, end = fragment->rows;
    if (fragment->rows == fragment->deleted_rows || fragment->live_before >= last_position ||
        is_in_a_segment(cut, fragment))
        return (pn_range){fragment, 0, 0};
    if (!cut->rule->whole_fragments)
        end = pn_min(end,
                     pn_min(last_position - fragment->live_before, end) + fragment->deleted_rows);
    if (!cut->matches) return (pn_range){fragment, first, end - first};
    pn_range hull = pn_row_set_hull(pn_index_matches_rows(cut->matches, fragment), fragment);
    return hull.count && cut->rule->whole_fragments ? (pn_range){fragment, 0, end} : hull;
}

static uint64_t wanted_count(const pn_split_rule *rule, uint64_t weight, uint64_t rows) {
    uint64_t count =
        rule->count ? rule->count : pn_div_up(weight, rule->bytes ? rule->bytes : DEFAULT_BYTES);
    return pn_min(pn_min(pn_max(count, 1), rows), MOST_SPLITS);
}

static void add_range(cutter *cut, pn_range range) {
    pn_splits *out = cut->out;
    if (range.count == 0) return;
    out->count += !cut->is_open;
    cut->is_open = true;
    if (out->splits) {
        const pn_fragment *fragment = range.fragment;
        pn_split *split = &out->splits[out->count - 1];
        if (split->count++ == 0) split->first = out->range_count;
        split->rows += scale(fragment->rows - fragment->deleted_rows, range.count, fragment->rows);
        split->bytes += scale(fragment_bytes(cut, fragment), range.count, fragment->rows);
        out->ranges[out->range_count] = (pennon_row_range){fragment->id, range.first, range.count};
    }
    out->range_count++;
}

/* How many of a range's rows come before a cut that is aimed at `at` of its `weight`. */
static uint64_t rows_before_cut(const cutter *cut, uint64_t rows, uint64_t at, uint64_t weight,
                                uint64_t split_weight) {
    uint64_t reach = cut->rule->whole_fragments ? weight : split_weight / NEAR_EDGE;
    if (pn_min(at, weight - at) <= reach) return at < weight - at ? 0 : rows;
    return (scale(2 * rows, at, weight) + 1) / 2;
}

static void cut_fragments(cutter *cut) {
    uint64_t total = 0, rows = 0;
    for (const pn_fragment *fragment = cut->begin; fragment != cut->end; fragment++) {
        pn_range range = range_of(cut, fragment);
        total += weight_of(cut, range);
        rows += range.count;
    }
    uint64_t count = wanted_count(cut->rule, total, rows), next = 1, passed = 0;
    for (const pn_fragment *fragment = cut->begin; count && fragment != cut->end; fragment++) {
        pn_range range = range_of(cut, fragment);
        uint64_t weight = weight_of(cut, range), done = 0;
        for (; next < count && scale(total, next, count) < passed + weight; next++) {
            uint64_t at = scale(total, next, count) - passed;
            uint64_t before = rows_before_cut(cut, range.count, at, weight, total / count);
            before = pn_max(before, done);
            add_range(cut, (pn_range){fragment, range.first + done, before - done});
            cut->is_open = false;
            done = before;
        }
        add_range(cut, (pn_range){fragment, range.first + done, range.count - done});
        passed += weight;
    }
}

static void cut_segments(cutter *cut) {
    for (size_t i = 0; i < cut->rows->segment_count; i++) {
        const pn_split_segment *chosen = &cut->rows->segments[i];
        for (const pn_fragment *fragment = cut->begin; fragment != cut->end; fragment++) {
            if (pn_segment_covers(chosen->segment, cut->snapshot, fragment))
                add_range(cut, (pn_range){fragment, 0, fragment->rows});
        }
        cut->is_open = false;
        if (!cut->out->splits) continue;
        pn_split *split = &cut->out->splits[cut->out->count - 1];
        memcpy(split->segment, chosen->segment->uuid, sizeof split->segment);
        split->bytes = pn_min(chosen->bytes, LARGEST_SIZE);
    }
}

static void cut_all(cutter *cut) {
    cut->out->count = cut->out->range_count = 0;
    cut->is_open = false;
    cut_segments(cut);
    cut_fragments(cut);
}

static pennon_status count_then_cut(cutter *cut, pennon_error *error) {
    pn_splits *out = cut->out;
    cut_all(cut);
    out->splits = PN_NEW(&out->arena, pn_split, out->count);
    out->ranges = PN_NEW(&out->arena, pennon_row_range, out->range_count);
    if (!out->splits || !out->ranges) return pn_out_of_memory(error);
    cut_all(cut);
    return PENNON_OK;
}

pennon_status pn_cut_table(const pn_query *query, const pn_split_rule *rule,
                           const pn_table_cut *rows, pn_splits *out, pennon_error *error) {
    cutter cut = cutter_for(query, rule, rows, out);
    pn_index_matches *matches = NULL;
    const pn_index_matches_request request = {cut.snapshot, .filter = rows->filter};
    if (pn_query_uses_scalar_indexes(query, rows->filter))
        PN_TRY(pn_index_matches_create(&request, &matches, error));
    cut.matches = matches;
    pennon_status status = count_then_cut(&cut, error);
    pn_index_matches_close(matches);
    return status;
}

pennon_status pn_cut_list(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                          pennon_error *error) {
    const pn_table_cut all = {.columns = &query->projection.stored.type};
    const cutter cut = cutter_for(query, rule, &all, out);
    uint64_t bytes = 0, stored_rows = 0, rows = query->kind->list_length(query);
    for (const pn_fragment *fragment = cut.begin; fragment != cut.end; fragment++) {
        bytes += fragment_bytes(&cut, fragment);
        stored_rows += fragment->rows;
    }
    uint64_t row_bytes = pn_min(pn_div_up(bytes, pn_max(stored_rows, 1)), UINT32_MAX);
    size_t count = out->count = wanted_count(rule, pn_times(rows, row_bytes), rows);
    out->splits = PN_NEW(&out->arena, pn_split, count);
    if (!out->splits) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        size_t first = scale(rows, i, count), size = scale(rows, i + 1, count) - first;
        out->splits[i] = (pn_split){first, size, size, pn_times(size, row_bytes), ""};
    }
    return PENNON_OK;
}

pennon_status pn_splits_create(const pn_query *query, const pn_split_rule *rule, pn_splits **out,
                               pennon_error *error) {
    pn_splits *splits = *out = pn_calloc(1, sizeof *splits);
    if (!splits) return pn_out_of_memory(error);
    splits->whole_fragments = rule->whole_fragments;
    pennon_status status = query->kind->split(query, rule, splits, error);
    if (status == PENNON_OK) return PENNON_OK;
    pn_splits_close(splits);
    *out = NULL;
    return status;
}

pennon_status pn_splits_copy(const pn_splits *splits, pn_splits **out, pennon_error *error) {
    pn_splits *copy = *out = pn_calloc(1, sizeof *copy);
    if (!copy) return pn_out_of_memory(error);
    *copy = *splits;
    copy->arena = (pn_arena){0};
    copy->stated_scan_id = 0;
    copy->splits = PN_NEW(&copy->arena, pn_split, copy->count);
    copy->ranges = PN_NEW(&copy->arena, pennon_row_range, copy->range_count);
    if (!copy->splits || !copy->ranges) {
        pn_splits_close(copy);
        *out = NULL;
        return pn_out_of_memory(error);
    }
    pn_copy(copy->splits, splits->splits, copy->count * sizeof *copy->splits);
    pn_copy(copy->ranges, splits->ranges, copy->range_count * sizeof *copy->ranges);
    return PENNON_OK;
}

void pn_splits_close(pn_splits *splits) {
    if (splits) pn_arena_release(&splits->arena);
    pn_free(splits);
}

pennon_status pn_splits_check_index(const pn_splits *splits, uint64_t index, pennon_error *error) {
    if (index < splits->count) return PENNON_OK;
    return pn_invalid(error, "there is no split %" PRIu64 ": the plan has %zu, numbered from 0",
                      index, splits->count);
}
