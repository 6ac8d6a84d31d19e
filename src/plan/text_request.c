#include "plan/text_request.h"

#include "exec/search/text_binding.h"
#include "plan/explain.h"
#include "table/column_path.h"

/* Choosing columns */

typedef struct chooser {
    pn_query *query;
    size_t count; /* of the columns for the leaves that name none; 0 until they are needed */
    const char **columns;
} chooser;

/* The one spelling of a column. */
static pennon_status spell(pn_arena *arena, const pn_column_path *path, const char **out,
                           pennon_error *error) {
    pn_text name = {0};
    for (size_t i = 0; i < path->depth; i++) pn_column_print(path->fields[i]->name, &name);
    return pn_text_store(&name, arena, out, error);
}

static pennon_status respell(pn_query *query, const char **name, pennon_error *error) {
    pn_column_path path;
    PN_TRY(pn_column_find(query->pin.schema, *name, 0, &path, error));
    return spell(&query->arena, &path, name, error);
}

static pennon_status add_column(chooser *self, int32_t field_id, pennon_error *error) {
    pn_column_path path = {0};
    if (!pn_column_find_id(self->query->pin.schema, field_id, &path)) return PENNON_OK;
    const char **name = &self->columns[self->count];
    PN_TRY(spell(&self->query->arena, &path, name, error));
    size_t same = 0;
    while (strcmp(self->columns[same], *name) != 0) same++;
    self->count += same == self->count;
    return PENNON_OK;
}

static pennon_status add_only_text_column(chooser *self, pennon_error *error) {
    const pn_type *all = &self->query->pin.schema->type;
    size_t count = 0, only = 0;
    for (size_t i = 0; i < all->child_count; i++) {
        if (!pn_is_string(all->children[i].type.id) || all->children[i].is_jsonb) continue;
        count++;
        only = i;
    }
    if (count == 1) return add_column(self, all->children[only].id, error);
    return pn_invalid(error,
                      "name the column to search: the table has no INVERTED index, and %zu columns "
                      "of strings",
                      count);
}

static pennon_status choose_columns(chooser *self, pennon_error *error) {
    pn_index_list *list;
    PN_TRY(pn_index_list_load(pn_query_snapshot(self->query), NULL, &list, error));
    const size_t count = list ? list->count : 0;
    self->columns = PN_NEW(&self->query->arena, const char *, count + 1);
    pennon_status status = self->columns ? PENNON_OK : pn_out_of_memory(error);
    for (size_t i = 0; status == PENNON_OK && i < count; i++) {
        const pn_index *index = &list->indexes[i];
        if (index->kind == PN_INDEX_INVERTED && index->field_count == 1)
            status = add_column(self, index->field_ids[0], error);
    }
    pn_index_list_release(list);
    return status == PENNON_OK && !self->count ? add_only_text_column(self, error) : status;
}

/* A leaf that is for several columns becomes a multi-match. The tree is still ours to change. */
static pennon_status name_columns(chooser *self, pn_text_query *node, pennon_error *error) {
    for (size_t i = 0; i < node->clause_count; i++)
        PN_TRY(name_columns(self, (pn_text_query *)&node->clauses[i], error));
    if (!pn_text_query_is_leaf(node)) return PENNON_OK;
    if (node->column) return respell(self->query, &node->column, error);
    if (!self->count) PN_TRY(choose_columns(self, error));
    node->column = self->columns[0];
    if (self->count == 1) return PENNON_OK;
    pn_text_query *clauses = PN_NEW(&self->query->arena, pn_text_query, self->count);
    if (!clauses) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->count; i++) {
        clauses[i] = *node;
        clauses[i].column = self->columns[i];
    }
    *node =
        (pn_text_query){PN_TEXT_MULTI_MATCH, 1, .clause_count = self->count, .clauses = clauses};
    return PENNON_OK;
}

static pennon_status parse(pn_arena *arena, const char *text, pn_text_query *out,
                           pennon_error *error) {
    json_t *json = NULL;
    pn_json_reader in = {arena, error, pn_json_parse(text, strlen(text), &json, error)};
    if (in.status == PENNON_OK) pn_text_query_read(&in, json, out);
    json_decref(json);
    return pn_error_add_context(error, in.status, "the text query");
}

pennon_status pn_text_request_create(pn_query *query, const char *words, const char *json,
                                     const char *column, pn_text_request *out,
                                     pennon_error *error) {
    if (!words == !json) return pn_invalid(error, "give a text query, as words or else as JSON");
    pn_text_query *tree = PN_NEW(&query->arena, pn_text_query, 1);
    if (!tree) return pn_out_of_memory(error);
    *out = (pn_text_request){.query = tree};
    PN_TRY(words ? pn_text_query_of_words(&query->arena, words, tree, error)
                 : parse(&query->arena, json, tree, error));
    if (column) PN_TRY(respell(query, &column, error));
    chooser self = {query, column != NULL, &column};
    return name_columns(&self, tree, error);
}

pennon_status pn_text_request_bind(pn_query *query, const pn_text_request *request,
                                   pn_text_search **out, pennon_error *error) {
    PN_TRY(pn_text_search_bind(query->pin.schema, query->dataset ? pn_query_snapshot(query) : NULL,
                               request->query, request->statistics, out, error));
    for (size_t i = 0; i < (*out)->column_count; i++) {
        const pn_type *stored = &(*out)->columns[i].projection.stored.type;
        PN_TRY(pn_query_check_columns(query, stored->children, stored->child_count, error));
    }
    return PENNON_OK;
}

/* JSON */

pennon_status pn_text_request_write(pn_text_search *search, json_t **owner, pennon_error *error) {
    const pn_text_statistics *statistics;
    PN_TRY(pn_text_search_statistics(search, &statistics, error));
    *owner = pn_json_put(*owner, "query", pn_text_query_json(search->query));
    *owner = pn_json_put(*owner, "statistics", pn_text_statistics_json(statistics));
    return PENNON_OK;
}

void pn_text_request_read(pn_json_reader *in, const json_t *owner, pn_text_request *out) {
    pn_text_query *tree = pn_json_room(in, 1, sizeof *tree);
    pn_text_statistics *statistics = pn_json_room(in, 1, sizeof *statistics);
    if (!tree || !statistics) return;
    *out = (pn_text_request){tree, statistics};
    pn_text_query_read(in, pn_json_get(in, owner, "query", JSON_OBJECT), tree);
    pn_text_statistics_read(in, pn_json_get(in, owner, "statistics", JSON_ARRAY), statistics);
}

/* Explaining */

static void explain_column(const pn_text_column *column, uint64_t live_rows, pn_text *out) {
    pn_explain_line(out, "text index");
    if (!column->index) {
        pn_text_format(out, "none, so %s is scanned", column->name);
        return;
    }
    uint64_t rows = 0;
    const char *obstacle = NULL;
    for (size_t i = 0; i < column->index->segment_count; i++) {
        const pn_segment *segment = &column->index->segments[i];
        if (segment->obstacle) obstacle = segment->obstacle;
        if (!segment->obstacle) rows += segment->covered_rows;
    }
    pn_text_format(out, "%s (INVERTED) for %" PRIu64 " of %" PRIu64 " rows", column->index->name,
                   rows, live_rows);
    if (obstacle) pn_text_format(out, "; %s", obstacle);
}

void pn_text_request_explain(const pn_text_search *search, pn_text *out) {
    pn_explain_line(out, "text");
    pn_text_query_print(search->query, out);
    for (size_t i = 0; search->snapshot && i < search->column_count; i++)
        explain_column(&search->columns[i], search->snapshot->live_rows, out);
}
