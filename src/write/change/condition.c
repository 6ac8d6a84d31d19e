#include "write/change/condition.h"

#include "arrow/convert.h"
#include "exec/batch.h"
#include "table/blob.h"

static const char *const SIDE_NAMES[PN_SIDES] = {"source", "target"};

static size_t side_of(const pn_field *column) {
    return strcmp(column->name, SIDE_NAMES[PN_SIDE_SOURCE]) ? PN_SIDE_TARGET : PN_SIDE_SOURCE;
}

static pennon_status bind(pn_update_condition *self, const pennon_expr *expr, bool prunes,
                          pennon_error *error) {
    const pn_field schema = {.name = "",
                             .type = {PN_STRUCT, .child_count = PN_SIDES, .children = self->sides}};
    pn_computed_close(self->computed);
    PN_TRY(pn_computed_bind(expr, &schema, (pn_computed_options){.reads_table = prunes},
                            &self->computed, error));
    if (self->computed->result.type.id != PN_BOOL) return pn_invalid(error, "it is no condition");
    for (size_t i = 0; i < self->computed->column_count; i++) {
        const pn_field *column = &self->computed->columns[i];
        if (column->type.id != PN_STRUCT)
            return pn_invalid(error, "it cannot name '%s'", column->name);
    }
    return PENNON_OK;
}

/* The columns that are in a side's pruned form are read whole. */
static pennon_status list_reads(pn_update_condition *self, size_t side, pn_arena *arena,
                                pennon_error *error) {
    pn_type named = {0};
    const pn_type *all = &self->sides[side].type;
    for (size_t i = 0; i < self->computed->column_count; i++) {
        if (side_of(&self->computed->columns[i]) == side) named = self->computed->columns[i].type;
    }
    pn_field *kept = PN_NEW(arena, pn_field, named.child_count);
    size_t *positions = PN_NEW(arena, size_t, named.child_count);
    if (!kept || !positions) return pn_out_of_memory(error);
    for (size_t i = 0; i < named.child_count; i++) {
        positions[i] = pn_child_named(all, named.children[i].name, i);
        kept[i] = all->children[positions[i]];
        if (pn_is_or_holds_blob(&kept[i]))
            return pn_unsupported(error, PENNON_REASON_TYPE, "it cannot name the blobs of '%s'",
                                  kept[i].name);
    }
    self->reads[side].count = named.child_count;
    self->reads[side].fields = kept;
    self->reads[side].positions = positions;
    return PENNON_OK;
}

/* The first binding only tells which columns are named. The data cannot be read pruned. */
pennon_status pn_update_condition_bind(pn_update_condition *self, const char *sql,
                                       const pn_field *source, const pn_field *table,
                                       pn_arena *arena, pennon_error *error) {
    for (size_t side = 0; side < PN_SIDES; side++)
        self->sides[side] = (pn_field){.name = SIDE_NAMES[side],
                                       .id = PN_NO_FIELD_ID,
                                       .type = (side == PN_SIDE_SOURCE ? source : table)->type};
    pennon_expr *expr = NULL;
    pennon_status status = pennon_expr_parse(sql, &expr, error);
    if (status == PENNON_OK) status = bind(self, expr, true, error);
    for (size_t side = 0; status == PENNON_OK && side < PN_SIDES; side++)
        status = list_reads(self, side, arena, error);
    if (status == PENNON_OK) status = bind(self, expr, false, error);
    pennon_expr_close(expr);
    return pn_error_add_context(error, status, "the condition of the update");
}

/* The columns that are not read stay empty. */
static pennon_status gather(const pn_update_condition *self, size_t side, const pn_array *from,
                            pn_rows rows, pn_memory *memory, pn_array *out, pennon_error *error) {
    PN_TRY(pn_array_init(out, &self->sides[side].type, memory, error));
    pn_array_set_limit(out, PN_MOST_ROW_BYTES);
    for (size_t i = 0; i < self->reads[side].count; i++) {
        const size_t position = self->reads[side].positions[i];
        PN_TRY(pn_array_append(&out->children[position],
                               &from->children[side == PN_SIDE_SOURCE ? position : i], rows,
                               error));
    }
    out->length = rows.count;
    return PENNON_OK;
}

static pennon_status evaluate(const pn_computed *computed, const pn_array *sides, size_t length,
                              pn_memory *memory, pn_array *out, pennon_error *error) {
    const pn_array *columns[PN_SIDES] = {0};
    for (size_t i = 0; i < computed->column_count; i++)
        columns[i] = &sides[side_of(&computed->columns[i])];
    PN_TRY(pn_array_init(out, &computed->result.type, memory, error));
    pn_evaluator *evaluator = NULL;
    pennon_status status = pn_computed_evaluator(computed, memory, &evaluator, error);
    if (status == PENNON_OK) status = pn_compute(evaluator, columns, length, out, error);
    pn_evaluator_close(evaluator);
    return status;
}

pennon_status pn_update_condition_test(const pn_update_condition *self, const pn_array *piece,
                                       pn_rows rows, const pn_array *old, size_t first,
                                       pn_memory *memory, pn_array *out, pennon_error *error) {
    pn_array sides[PN_SIDES] = {0};
    *out = (pn_array){0};
    pennon_status status =
        gather(self, PN_SIDE_SOURCE, piece, rows, memory, &sides[PN_SIDE_SOURCE], error);
    if (status == PENNON_OK)
        status = gather(self, PN_SIDE_TARGET, old, pn_rows_range(first, rows.count), memory,
                        &sides[PN_SIDE_TARGET], error);
    if (status == PENNON_OK)
        status = evaluate(self->computed, sides, rows.count, memory, out, error);
    for (size_t side = 0; side < PN_SIDES; side++) pn_array_release(&sides[side]);
    return status;
}
