#include "exec/search/hit_rows.h"

#include "exec/scan/take.h"

/* Where a column's values come from. */
typedef enum origin { FROM_TABLE, FROM_DISTANCE, FROM_QUERY, FROM_ROW_ID } origin;

typedef struct hit_rows {
    pn_producer producer;
    pn_arena arena;
    const pn_type *columns;
    pn_memory *memory;
    origin *origins;
    pn_projection taken; /* the columns that are FROM_TABLE */
    pn_producer *take;
    pn_hit *hits;
    size_t hit_count, delivered;
} hit_rows;

static origin origin_of(const pn_field *column) {
    if (column->id == PN_SCORE_FIELD || column->id == PN_SECOND_SCORE_FIELD ||
        column->id == PN_RELEVANCE_FIELD)
        return FROM_DISTANCE;
    if (column->id == PN_QUERY_FIELD) return FROM_QUERY;
    return strcmp(column->name, "_rowid") == 0 ? FROM_ROW_ID : FROM_TABLE;
}

static pennon_status fill_column(const hit_rows *self, size_t column, size_t count, pn_array *out,
                                 pennon_error *error) {
    static const size_t MEMBERS[] = {[FROM_DISTANCE] = offsetof(pn_hit, distance),
                                     [FROM_QUERY] = offsetof(pn_hit, query),
                                     [FROM_ROW_ID] = offsetof(pn_hit, row_id)};
    PN_TRY(pn_array_init(out, &self->columns->children[column].type, self->memory, error));
    PN_TRY(pn_buffer_resize(&out->values, count * out->width, error));
    for (size_t i = 0; i < count; i++) {
        const uint8_t *hit = (const uint8_t *)&self->hits[self->delivered + i];
        memcpy(out->values.data + i * out->width, hit + MEMBERS[self->origins[column]], out->width);
    }
    return pn_array_grow(out, count, error);
}

static pennon_status next_batch(pn_producer *producer, pn_array *batch, pennon_error *error) {
    hit_rows *self = (hit_rows *)producer;
    PN_TRY(self->take->next(self->take, batch, error));
    if (batch->length == 0) return PENNON_OK;
    size_t count = self->columns->child_count;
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

static void close_rows(pn_producer *producer) {
    hit_rows *self = (hit_rows *)producer;
    if (self->take) self->take->close(self->take);
    pn_free(self->hits);
    pn_arena_release(&self->arena);
    pn_free(self);
}

static pennon_status start_take(hit_rows *self, pn_run *run, const pn_snapshot *snapshot,
                                pennon_error *error) {
    const pn_type *all = self->columns;
    pn_field *fields = PN_NEW(&self->arena, pn_field, all->child_count);
    pn_address *rows = PN_NEW(&self->arena, pn_address, self->hit_count);
    self->origins = PN_NEW(&self->arena, origin, all->child_count);
    if (!fields || !rows || !self->origins) return pn_out_of_memory(error);
    pn_field stored = {.name = "", .type = {.id = PN_STRUCT, .children = fields}};
    for (size_t i = 0; i < all->child_count; i++) {
        self->origins[i] = origin_of(&all->children[i]);
        if (self->origins[i] == FROM_TABLE) fields[stored.type.child_count++] = all->children[i];
    }
    for (size_t i = 0; i < self->hit_count; i++) rows[i] = self->hits[i].address;
    self->taken = (pn_projection){.stored = stored, .output = stored};
    const pn_take take = {.snapshot = snapshot,
                          .projection = &self->taken,
                          .row_count = self->hit_count,
                          .rows = rows,
                          .batch_rows = run->batch_rows};
    return pn_take_start(run, &take, &self->take, error);
}

pennon_status pn_hits_start(pn_run *run, const pn_snapshot *snapshot, const pn_type *columns,
                            pn_hit *hits, size_t hit_count, pn_producer **out,
                            pennon_error *error) {
    *out = NULL;
    hit_rows *self = pn_malloc(sizeof *self);
    if (!self) {
        pn_free(hits);
        return pn_out_of_memory(error);
    }
    *self = (hit_rows){.producer = {next_batch, close_rows},
                       .columns = columns,
                       .memory = run->context->memory,
                       .hits = hits,
                       .hit_count = hit_count};
    pennon_status status = start_take(self, run, snapshot, error);
    if (status == PENNON_OK) {
        *out = &self->producer;
    } else {
        close_rows(&self->producer);
    }
    return status;
}
