/* Lets the tests in Python compute an expression on a batch, through src/expr/computed.h. */
#include "arrow/export.h"
#include "arrow/import.h"
#include "arrow/select.h"
#include "expr/computed.h"

typedef struct state {
    pn_arena arena;
    pennon_expr *expr;
    pn_computed *computed;
    pn_evaluator *evaluator;
    pn_array batch, part, result;
} state;

/* In parts, so that an evaluator is used again and appends to what is there. */
static pennon_status compute_parts(state *s, const pn_field *schema, size_t part_rows,
                                   pennon_error *error) {
    const pn_array **columns = PN_NEW(&s->arena, const pn_array *, s->computed->column_count);
    if (!columns) return pn_out_of_memory(error);
    PN_TRY(pn_array_init(&s->part, &schema->type, NULL, error));
    for (size_t i = 0; i < s->computed->column_count; i++) {
        const pn_field *field =
            pn_struct_find(&schema->type, s->computed->columns[i].name, "column", error);
        if (!field) return PENNON_INVALID_ARGUMENT;
        columns[i] = &s->part.children[field - schema->type.children];
    }
    for (size_t first = 0; first < s->batch.length; first += part_rows) {
        const size_t count = pn_min(part_rows, s->batch.length - first);
        pn_array_clear(&s->part);
        PN_TRY(pn_array_append(&s->part, &s->batch, pn_rows_range(first, count), error));
        PN_TRY(pn_compute(s->evaluator, columns, count, &s->result, error));
    }
    return PENNON_OK;
}

typedef struct request {
    const char *sql;
    const struct ArrowSchema *schema;
    const struct ArrowArray *batch;
    const struct ArrowSchema *wanted; /* NULL, or a schema of one field */
    size_t part_rows;
    struct ArrowSchema *result_field;
    struct ArrowArray *result;
} request;

static pennon_status run(state *s, const request *r, pennon_error *error) {
    pn_field schema, wanted = {0};
    PN_TRY(pn_import_schema(&s->arena, r->schema, &schema, error));
    if (r->wanted) PN_TRY(pn_import_schema(&s->arena, r->wanted, &wanted, error));
    PN_TRY(pennon_expr_parse(r->sql, &s->expr, error));
    PN_TRY(pn_computed_bind(s->expr, &schema, (pn_computed_options){.wanted = wanted.type.children},
                            &s->computed, error));
    PN_TRY(pn_computed_evaluator(s->computed, NULL, &s->evaluator, error));
    PN_TRY(pn_array_init(&s->batch, &schema.type, NULL, error));
    PN_TRY(pn_import_array(r->schema, r->batch, 0, (size_t)r->batch->length, &s->batch, error));
    PN_TRY(pn_array_init(&s->result, &s->computed->result.type, NULL, error));
    PN_TRY(compute_parts(s, &schema, r->part_rows, error));
    PN_TRY(pn_export_field(&s->computed->result, r->result_field, error));
    return pn_export_array(&s->result, r->result, error);
}

PENNON_API pennon_status compute(const request *r, pennon_error *error);

pennon_status compute(const request *r, pennon_error *error) {
    state s = {0};
    pennon_status status = run(&s, r, error);
    pn_array_release(&s.result);
    pn_array_release(&s.part);
    pn_array_release(&s.batch);
    pn_evaluator_close(s.evaluator);
    pn_computed_close(s.computed);
    pennon_expr_close(s.expr);
    pn_arena_release(&s.arena);
    return status;
}
