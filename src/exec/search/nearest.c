#include "exec/search/nearest.h"

#include "exec/scan/take.h"
#include "exec/search/index_search.h"

/* Where a column's values come from. */
typedef enum origin { FROM_TABLE, FROM_DISTANCE, FROM_QUERY, FROM_ROW_ID } origin;

typedef struct nearest {
    pn_producer producer;
    pn_arena arena;
    const pn_field *schema;
    pn_memory *memory;
    origin *origins;
    pn_projection taken; /* the columns that are FROM_TABLE */
    pn_producer *take;
    pn_hit *hits;
    size_t hit_count, delivered;
} nearest;

static origin origin_of(const pn_query *query, const char *name) {
    if (strcmp(name, PN_DISTANCE) == 0) return FROM_DISTANCE;
    if (strcmp(name, PN_TIE_BREAKER) == 0) return FROM_ROW_ID;
    return query->request.has_query_index && strcmp(name, PN_QUERY_INDEX) == 0 ? FROM_QUERY
                                                                               : FROM_TABLE;
}

static pennon_status fill_column(const nearest *self, size_t column, size_t count, pn_array *out,
                                 pennon_error *error) {
    static const size_t MEMBERS[] = {[FROM_DISTANCE] = offsetof(pn_hit, distance),
                                     [FROM_QUERY] = offsetof(pn_hit, query),
                                     [FROM_ROW_ID] = offsetof(pn_hit, row_id)};
    PN_TRY(pn_array_init(out, &self->schema->type.children[column].type, self->memory, error));
    PN_TRY(pn_buffer_resize(&out->values, count * out->width, error));
    for (size_t i = 0; i < count; i++) {
        const uint8_t *hit = (const uint8_t *)&self->hits[self->delivered + i];
        memcpy(out->values.data + i * out->width, hit + MEMBERS[self->origins[column]], out->width);
    }
    return pn_array_grow(out, count, error);
}

static pennon_status nearest_next(pn_producer *producer, pn_array *batch, pennon_error *error) {
    nearest *self = (nearest *)producer;
    PN_TRY(self->take->next(self->take, batch, error));
    if (batch->length == 0) return PENNON_OK;
    size_t count = self->schema->type.child_count;
    pn_array *columns = pn_calloc(count, sizeof *columns), *taken = batch->children;
    if (!columns) return pn_out_of_memory(error);
    for (size_t i = 0, next = 0; i < count; i++) {
        if (self->origins[i] == FROM_TABLE) columns[i] = taken[next++];
    }
    pn_free(taken);
    batch->children = columns;
    batch->child_count = count;
    for (size_t i = 0; i < count; i++) {
        if (self->origins[i] != FROM_TABLE)
            PN_TRY(fill_column(self, i, batch->length, &columns[i], error));
    }
    self->delivered += batch->length;
    return PENNON_OK;
}

static void nearest_close(pn_producer *producer) {
    nearest *self = (nearest *)producer;
    if (self->take) self->take->close(self->take);
    pn_free(self->hits);
    pn_arena_release(&self->arena);
    pn_free(self);
}

static pennon_status start_take(nearest *self, pn_run *run, const pn_query *query,
                                pennon_error *error) {
    const pn_type *all = &self->schema->type;
    pn_field *fields = PN_NEW(&self->arena, pn_field, all->child_count);
    pn_address *rows = PN_NEW(&self->arena, pn_address, self->hit_count);
    self->origins = PN_NEW(&self->arena, origin, all->child_count);
    if (!fields || !rows || !self->origins) return pn_out_of_memory(error);
    pn_field stored = {.name = "", .type = {.id = PN_STRUCT, .children = fields}};
    for (size_t i = 0; i < all->child_count; i++) {
        self->origins[i] = origin_of(query, all->children[i].name);
        if (self->origins[i] == FROM_TABLE) fields[stored.type.child_count++] = all->children[i];
    }
    for (size_t i = 0; i < self->hit_count; i++) rows[i] = self->hits[i].address;
    self->taken = (pn_projection){.stored = stored, .output = stored};
    const pn_take take = {.snapshot = query->dataset->snapshot,
                          .projection = &self->taken,
                          .row_count = self->hit_count,
                          .rows = rows,
                          .batch_rows = query->request.batch_rows};
    return pn_take_start(run, &take, &self->take, error);
}

pennon_status pn_nearest_start(pn_run *run, const pn_query *query, const pn_range *ranges,
                               size_t range_count, pn_producer **out, pennon_error *error) {
    *out = NULL;
    nearest *self = pn_calloc(1, sizeof *self);
    if (!self) return pn_out_of_memory(error);
    self->producer = (pn_producer){nearest_next, nearest_close};
    self->schema = pn_query_split_schema(query);
    self->memory = run->context->memory;
    const pn_search search = {.snapshot = query->dataset->snapshot,
                              .column = &query->vectors,
                              .metric = query->metric,
                              .query_count = query->request.query_count,
                              .dimension = query->request.dimension,
                              .queries = query->request.queries,
                              .k = query->request.k,
                              .range = query->request.range,
                              .prefilter = query->filter,
                              .range_count = range_count,
                              .ranges = ranges};
    pennon_status status =
        query->index.count
            ? pn_index_search_run(run, &search, &query->index, &query->request.tuning, &self->hits,
                                  &self->hit_count, error)
            : pn_search_run(run, &search, &self->hits, &self->hit_count, error);
    if (status == PENNON_OK) status = start_take(self, run, query, error);
    if (status == PENNON_OK) {
        *out = &self->producer;
    } else {
        nearest_close(&self->producer);
    }
    return status;
}
