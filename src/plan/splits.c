/* The rows to read are laid end to end and weighed by their stored bytes. Cuts are aimed at equal
 * weights, and one that falls near the edge of a fragment moves there.
 *
 *   fragments  |--0--|-1-|-2-|------------3------------|
 *   splits     |------0------|-----1------|-----2------|                                        */
#include "plan/splits.h"

#include "index/scalar/index_matches.h"
#include "table/deletions.h"

enum { DEFAULT_BYTES = 128 << 20, MOST_SPLITS = 1 << 20, NEAR_EDGE = 8 /* an eighth of a split */ };

/* Sizes are capped, so that sums over a manifest's untrusted numbers do not wrap. */
#define LARGEST_SIZE ((uint64_t)1 << 40)

typedef struct cutter {
    const pn_query *query;
    const pn_split_rule *rule;
    const pn_index_matches *matches;  /* may be NULL */
    uint64_t read_width, table_width; /* guessed bytes of a row: of what is read, and in all */
    const pn_fragment *begin, *end;   /* the fragments to read */
    uint64_t first_row;               /* in the first of them */
    uint64_t end_position;            /* among the table's live rows */
    pn_splits *out;                   /* without its arrays, it only counts */
    bool is_open;                     /* the last split takes more pieces */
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

static uint64_t read_width(const pn_query *query) {
    bool is_search = query->request.kind == PN_NEAREST;
    uint64_t width = guess_width(is_search ? &query->vectors.type : &query->projection.stored.type);
    for (size_t i = 0; query->filter && i < query->filter->column_count; i++)
        width += guess_width(&query->filter->columns[i].type);
    return width;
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

/* The rows of a fragment that may be in the result. Which of them are deleted is not known here. */
static pn_range range_of(const cutter *cut, const pn_fragment *fragment) {
    uint64_t first = fragment == cut->begin ? cut->first_row : 0, end = fragment->rows;
    if (fragment->rows == fragment->deleted_rows || fragment->live_before >= cut->end_position ||
        pn_vector_choice_covers(&cut->query->index, cut->query->dataset->snapshot, fragment))
        return (pn_range){fragment, 0, 0};
    if (!cut->rule->whole_fragments)
        end = pn_min(end, pn_min(cut->end_position - fragment->live_before, end) +
                              fragment->deleted_rows);
    if (!cut->matches) return (pn_range){fragment, first, end - first};
    pn_range hull = pn_row_set_hull(pn_index_matches_rows(cut->matches, fragment), fragment);
    return hull.count && cut->rule->whole_fragments ? (pn_range){fragment, 0, end} : hull;
}

/* Without a filter, the offset and the limit say which rows are needed. */
static void narrow(cutter *cut) {
    const pn_request *request = &cut->query->request;
    cut->out->offset = request->offset;
    if (request->limit == 0) cut->end = cut->begin;
    if (request->filter || request->limit == 0) return;
    if (request->limit != PN_NO_LIMIT) cut->end_position = request->offset + request->limit;
    if (request->offset == 0) return;
    pn_address start = cut->rule->start;
    cut->begin = start.fragment ? start.fragment : cut->end;
    cut->out->offset = 0;
    if (!start.fragment) return;
    if (cut->rule->whole_fragments) {
        cut->out->offset = request->offset - start.fragment->live_before;
    } else {
        cut->first_row = start.row;
    }
}

static uint64_t wanted_count(const pn_split_rule *rule, uint64_t weight, uint64_t rows) {
    uint64_t count =
        rule->count ? rule->count : pn_div_up(weight, rule->bytes ? rule->bytes : DEFAULT_BYTES);
    return pn_min(pn_min(pn_max(count, 1), rows), MOST_SPLITS);
}

static void add_piece(cutter *cut, pn_range range) {
    pn_splits *out = cut->out;
    if (range.count == 0) return;
    out->count += !cut->is_open;
    cut->is_open = true;
    if (out->splits) {
        const pn_fragment *fragment = range.fragment;
        pn_split *split = &out->splits[out->count - 1];
        if (split->count++ == 0) split->first = out->piece_count;
        split->rows += scale(fragment->rows - fragment->deleted_rows, range.count, fragment->rows);
        split->bytes += scale(fragment_bytes(cut, fragment), range.count, fragment->rows);
        out->pieces[out->piece_count] = (pn_split_range){fragment->id, range.first, range.count};
    }
    out->piece_count++;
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
    narrow(cut);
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
            add_piece(cut, (pn_range){fragment, range.first + done, before - done});
            cut->is_open = false;
            done = before;
        }
        add_piece(cut, (pn_range){fragment, range.first + done, range.count - done});
        passed += weight;
    }
}

/* A segment of a vector index is one split: any part of it would have to search all of it. */
static void cut_segments(cutter *cut) {
    const pn_vector_choice *index = &cut->query->index;
    for (size_t i = 0; i < index->count; i++) {
        const pn_chosen_segment *chosen = &index->segments[i];
        for (const pn_fragment *fragment = cut->begin; fragment != cut->end; fragment++) {
            if (pn_segment_covers(chosen->segment, cut->query->dataset->snapshot, fragment))
                add_piece(cut, (pn_range){fragment, 0, fragment->rows});
        }
        cut->is_open = false;
        if (!cut->out->splits) continue;
        pn_split *split = &cut->out->splits[cut->out->count - 1];
        memcpy(split->segment, chosen->segment->uuid, sizeof split->segment);
        split->bytes = pn_min(pn_segment_file_size(chosen->segment, PN_CODE_FILE), LARGEST_SIZE);
    }
}

/* A take's splits are runs of its list of rows, so that their outputs are in order as they are. */
static void cut_take(cutter *cut) {
    uint64_t bytes = 0, stored_rows = 0, rows = cut->query->request.row_count;
    for (const pn_fragment *fragment = cut->begin; fragment != cut->end; fragment++) {
        bytes += fragment_bytes(cut, fragment);
        stored_rows += fragment->rows;
    }
    uint64_t row_bytes = pn_min(pn_div_up(bytes, pn_max(stored_rows, 1)), UINT32_MAX);
    size_t count = cut->out->count = wanted_count(cut->rule, pn_times(rows, row_bytes), rows);
    for (size_t i = 0; cut->out->splits && i < count; i++) {
        size_t first = scale(rows, i, count), size = scale(rows, i + 1, count) - first;
        cut->out->splits[i] = (pn_split){first, size, size, pn_times(size, row_bytes), ""};
    }
}

static void cut_query(const pn_query *query, const pn_split_rule *rule,
                      const pn_index_matches *matches, pn_splits *out) {
    const pn_snapshot *snapshot = query->dataset->snapshot;
    cutter cut = {.query = query,
                  .rule = rule,
                  .matches = matches,
                  .table_width = guess_width(&snapshot->schema.type),
                  .begin = snapshot->fragments,
                  .end = snapshot->fragments + snapshot->fragment_count,
                  .end_position = UINT64_MAX,
                  .out = out};
    cut.read_width = pn_min(read_width(query), cut.table_width);
    out->count = out->piece_count = 0;
    out->whole_fragments = rule->whole_fragments;
    if (query->request.kind == PN_TAKE) {
        cut_take(&cut);
    } else {
        cut_segments(&cut);
        cut_fragments(&cut);
    }
}

pennon_status pn_split_rule_init(pn_split_rule *rule, const pn_query *query,
                                 const pennon_split_options *options, pennon_error *error) {
    if (options->count && options->bytes)
        return pn_invalid(error, "give the number of splits or their size, not both");
    *rule = (pn_split_rule){options->count, options->bytes, options->whole_fragments != 0, {0}};
    const pn_snapshot *snapshot = query->dataset->snapshot;
    const pn_request *request = &query->request;
    if (request->filter || request->offset == 0 || request->offset >= snapshot->live_rows)
        return PENNON_OK;
    return pn_locate_positions(snapshot, &request->offset, 1, NULL, &rule->start, error);
}

static pennon_status create(const pn_query *query, const pn_split_rule *rule,
                            const pn_index_matches *matches, pn_splits **out, pennon_error *error) {
    pn_splits *splits = pn_calloc(1, sizeof *splits);
    if (!splits) return pn_out_of_memory(error);
    cut_query(query, rule, matches, splits);
    splits->splits = PN_NEW(&splits->arena, pn_split, splits->count);
    splits->pieces = PN_NEW(&splits->arena, pn_split_range, splits->piece_count);
    if (!splits->splits || !splits->pieces) {
        pn_splits_close(splits);
        return pn_out_of_memory(error);
    }
    cut_query(query, rule, matches, splits);
    *out = splits;
    return PENNON_OK;
}

pennon_status pn_splits_create(const pn_query *query, const pn_split_rule *rule, pn_splits **out,
                               pennon_error *error) {
    *out = NULL;
    pn_index_matches *matches = NULL;
    const pn_index_matches_request request = {query->dataset->snapshot, .filter = query->filter};
    if (pn_query_uses_scalar_indexes(query))
        PN_TRY(pn_index_matches_create(&request, &matches, error));
    pennon_status status = create(query, rule, matches, out, error);
    pn_index_matches_close(matches);
    return status;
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
