#include "exec/search/text_binding.h"

#include "base/wire/protobuf.h"
#include "exec/search/text_stop_words.h"
#include "index/text/prefetch.h"
#include "table/column_path.h"
#include "text/settings.h"

typedef struct binder {
    pn_text_search *search;
    const pn_field *schema;
    pn_workspace work;
} binder;

static size_t count_leaves(const pn_text_query *query) {
    size_t count = pn_text_query_is_leaf(query);
    for (size_t i = 0; i < query->clause_count; i++) count += count_leaves(&query->clauses[i]);
    return count;
}

static bool has_phrase_on(const pn_text_query *query, const char *column) {
    bool has = query->kind == PN_TEXT_PHRASE && query->column && strcmp(query->column, column) == 0;
    for (size_t i = 0; i < query->clause_count && !has; i++)
        has = has_phrase_on(&query->clauses[i], column);
    return has;
}

static bool states_positions(const pn_segment *segment) {
    pn_proto_field at[PN_INVERTED_WITH_POSITION + 1];
    return pn_proto_fields(segment->details, at, PN_COUNT(at)) &&
           at[PN_INVERTED_WITH_POSITION].value;
}

typedef enum fitness { NOT_READ, LACKS_POSITIONS, FITS } fitness;

static fitness fitness_of(const pn_index *index, bool needs_positions) {
    for (size_t i = 0; i < index->segment_count; i++) {
        if (pn_text_segment_is_read(&index->segments[i]))
            return !needs_positions || states_positions(&index->segments[i]) ? FITS
                                                                             : LACKS_POSITIONS;
    }
    return NOT_READ;
}

/* The first by name of those that fit best. */
static const pn_index *choose_index(const pn_index_list *list, int32_t field_id,
                                    bool needs_positions) {
    const pn_index *best = NULL;
    for (size_t i = 0; list && i < list->count; i++) {
        const pn_index *index = &list->indexes[i];
        if (pn_is_text_index_of(index, field_id) &&
            (!best || fitness_of(index, needs_positions) > fitness_of(best, needs_positions)))
            best = index;
    }
    return best;
}

static size_t add_analyzer(pn_text_column *column, const pn_analyzer_settings *settings) {
    size_t at = 0;
    while (at < column->analyzer_count &&
           !pn_analyzer_settings_equal(&column->analyzers[at], settings))
        at++;
    if (at == column->analyzer_count) column->analyzers[column->analyzer_count++] = *settings;
    return at;
}

static pennon_status bind_segment(binder *self, pn_text_column *column, const pn_segment *segment,
                                  pennon_error *error) {
    const pn_text_search *search = self->search;
    pn_text_outline *outline;
    pennon_status status =
        pn_text_outline_load(search->snapshot, segment, &self->work, &outline, error);
    if (status == PENNON_NOT_FOUND && !segment->covered_rows && !segment->obstacle)
        return PENNON_OK; /* an index that was never trained has no files */
    PN_TRY(pn_error_add_context(error, status, "the index '%s'", column->index->name));
    column->scan_analyzer = add_analyzer(column, &outline->settings);
    column->sources[column->source_count++] =
        (pn_text_source){{search->snapshot, search->list, segment, outline}, column->scan_analyzer};
    return PENNON_OK;
}

static pennon_status fetch_outline(const void *user, size_t item, pn_workspace *work,
                                   pennon_error *error) {
    const pn_text_segment *first = user;
    if (!first->segment[item].covered_rows) return PENNON_OK;
    pn_text_outline *outline;
    const pennon_status status =
        pn_text_outline_load(first->snapshot, &first->segment[item], work, &outline, error);
    pn_cached_release((pn_cached *)outline);
    return status;
}

static pennon_status bind_index(binder *self, pn_text_column *column, int32_t field_id,
                                pennon_error *error) {
    pn_arena *arena = &self->search->arena;
    const pn_index *index = column->index =
        choose_index(self->search->list, field_id, column->has_phrase);
    const size_t count = index ? index->segment_count : 0;
    column->sources = PN_NEW(arena, pn_text_source, count);
    column->analyzers = PN_NEW(arena, pn_analyzer_settings, count + 1);
    if (!column->sources || !column->analyzers) return pn_out_of_memory(error);
    if (count > 1) {
        const pn_text_segment first = {self->search->snapshot, .segment = index->segments};
        const pennon_status status = pn_text_prefetch(first.snapshot, first.segment, &self->work,
                                                      count, fetch_outline, &first, error);
        PN_TRY(pn_error_add_context(error, status, "the index '%s'", index->name));
    }
    for (size_t i = 0; i < count; i++)
        PN_TRY(bind_segment(self, column, &index->segments[i], error));
    if (!column->analyzer_count)
        column->analyzers[column->analyzer_count++] = pn_analyzer_defaults();
    return PENNON_OK;
}

static pennon_status bind_column(binder *self, pn_text_column *column, pennon_error *error) {
    pn_arena *arena = &self->search->arena;
    pn_column_path path;
    PN_TRY(pn_column_find(self->schema, column->name, 0, &path, error));
    const pn_field *field = path.fields[path.depth - 1];
    if (!pn_can_analyze(&field->type))
        return pn_invalid(error, "column '%s' is %s; a text search needs strings or lists of them",
                          column->name, pn_type_name(&field->type).text);
    const char **names = PN_NEW(arena, const char *, 3);
    if (!names) return pn_out_of_memory(error);
    names[0] = column->name;
    names[1] = "_rowaddr";
    names[2] = "_rowid";
    const pn_selection selection = {.column_count = 3, .columns = names};
    PN_TRY(
        pn_projection_init(&column->projection, arena, self->schema, &selection, NULL, 0, error));
    return self->search->snapshot ? bind_index(self, column, field->id, error) : PENNON_OK;
}

static pennon_status keep_tokens(pn_arena *arena, const pn_text_query *query, pn_analyzer *analyzer,
                                 pn_query_tokens *out, pennon_error *error) {
    pn_tokens found;
    PN_TRY(pn_analyze(analyzer, pn_bytes_of(query->text), &found, error));
    pn_fuzzy *tokens = PN_NEW(arena, pn_fuzzy, found.count);
    uint32_t *positions = PN_NEW(arena, uint32_t, found.count);
    if (!tokens || !positions) return pn_out_of_memory(error);
    *out = (pn_query_tokens){found.count, tokens, positions, out->doubts};
    for (size_t i = 0; i < found.count; i++) {
        positions[i] = found.items[i].position;
        PN_TRY(pn_fuzzy_init(arena, pn_analyzer_term(analyzer, found.items[i].term),
                             query->fuzziness, query->prefix_length, &tokens[i], error));
    }
    return PENNON_OK;
}

static pennon_status list_tokens(pn_arena *arena, const pn_query_tokens *from,
                                 pn_text_column *column, pennon_error *error) {
    for (const pn_fuzzy *next = from->tokens; next < from->tokens + from->count; next++) {
        if (next->distance) {
            PN_TRY(pn_buffer_append(&column->fuzzy, next, sizeof *next, error));
        } else if (!pn_vocabulary_add(&column->exact, arena, next->token)) {
            return pn_out_of_memory(error);
        }
    }
    return PENNON_OK;
}

static pennon_status analyze_leaf(pn_arena *arena, const pn_text_query *query,
                                  pn_text_column *column, pn_text_leaf *out, pennon_error *error) {
    pn_query_tokens *all = PN_NEW(arena, pn_query_tokens, column->analyzer_count);
    if (!all) return pn_out_of_memory(error);
    out->by_analyzer = all;
    for (size_t i = 0; i < column->analyzer_count; i++) {
        pn_analyzer_settings settings = column->analyzers[i];
        if (pn_analyzer_lacks_stop_words(&settings))
            PN_TRY(
                pn_text_find_stop_words(arena, column, i, query, &settings, &all[i].doubts, error));
        pn_analyzer *analyzer;
        PN_TRY(pn_analyzer_create(&settings, &analyzer, error));
        pennon_status status = keep_tokens(arena, query, analyzer, &all[i], error);
        pn_analyzer_close(analyzer);
        PN_TRY(status);
        PN_TRY(list_tokens(arena, &all[i], column, error));
    }
    return pn_buffer_append(&column->texts, (const void *)&query->text, sizeof query->text, error);
}

static pennon_status check_positions(const pn_text_column *column, pennon_error *error) {
    for (size_t i = 0; i < column->source_count; i++) {
        const pn_text_segment *source = &column->sources[i].segment;
        if (pn_text_segment_is_read(source->segment) && !source->outline->settings.with_position)
            return pn_invalid(error,
                              "a phrase needs positions, and the index '%s' has none; build it "
                              "again with with_position set",
                              column->index->name);
    }
    return PENNON_OK;
}

static pennon_status bind_query(binder *self, const pn_text_query *query, pennon_error *error) {
    for (size_t i = 0; i < query->clause_count; i++)
        PN_TRY(bind_query(self, &query->clauses[i], error));
    if (!pn_text_query_is_leaf(query)) return PENNON_OK;
    if (!query->column) return pn_invalid(error, "a match or a phrase does not name its 'column'");
    pn_text_search *search = self->search;
    pn_text_leaf *leaf = &search->leaves[search->leaf_count++];
    while (leaf->column < search->column_count &&
           strcmp(search->columns[leaf->column].name, query->column) != 0)
        leaf->column++;
    pn_text_column *column = &search->columns[leaf->column];
    if (leaf->column == search->column_count) {
        search->column_count++;
        column->name = query->column;
        column->has_phrase = has_phrase_on(search->query, column->name);
        PN_TRY(bind_column(self, column, error));
    }
    if (query->kind == PN_TEXT_PHRASE) PN_TRY(check_positions(column, error));
    return analyze_leaf(&search->arena, query, column, leaf, error);
}

static pennon_status check_given(const pn_text_search *search, pennon_error *error) {
    bool agrees = search->given->count == search->column_count;
    for (size_t i = 0; agrees && i < search->column_count; i++)
        agrees = strcmp(search->given->columns[i].column, search->columns[i].name) == 0;
    if (agrees) return PENNON_OK;
    return pn_invalid(error, "'statistics' must list the query's columns, in their order");
}

pennon_status pn_text_search_bind(const pn_field *schema, const pn_snapshot *snapshot,
                                  const pn_text_query *query, const pn_text_statistics *statistics,
                                  pn_text_search **out, pennon_error *error) {
    pn_text_search *search = *out = pn_malloc(sizeof *search);
    if (!search) return pn_out_of_memory(error);
    *search = (pn_text_search){.query = query, .snapshot = snapshot, .given = statistics};
    const size_t leaves = count_leaves(query);
    search->leaves = PN_NEW(&search->arena, pn_text_leaf, leaves);
    search->columns = PN_NEW(&search->arena, pn_text_column, leaves);
    if (!search->leaves || !search->columns) return pn_out_of_memory(error);
    binder self = {search, .schema = schema};
    pennon_status status = PENNON_OK;
    if (snapshot) {
        pn_workspace_init(&self.work, snapshot->context->memory);
        status = pn_index_list_load(snapshot, &self.work.traffic, &search->list, error);
    }
    if (status == PENNON_OK) status = bind_query(&self, query, error);
    pn_workspace_release(&self.work);
    return status == PENNON_OK && statistics ? check_given(search, error) : status;
}

void pn_text_search_close(pn_text_search *search) {
    if (!search) return;
    for (size_t c = 0; c < search->column_count; c++) {
        pn_text_column *column = &search->columns[c];
        for (size_t i = 0; i < column->source_count; i++)
            pn_cached_release(&column->sources[i].segment.outline->cached);
        pn_buffer_release(&column->texts);
        pn_buffer_release(&column->fuzzy);
    }
    pn_counted_statistics *counted = search->counted;
    if (counted) pn_arena_release(&counted->arena);
    pn_free(counted);
    pn_index_list_release(search->list);
    pn_arena_release(&search->arena);
    pn_free(search);
}
