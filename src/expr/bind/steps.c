/* Laying a bound condition out for the scanner: which columns and leaves to read, and in which
 * steps to test them. */
#include <stdlib.h>

#include "expr/functions/function.h"

/* A field that the filter reads from. */
typedef struct use {
    const pn_field *field;
    bool whole;
    bool as_text;         /* of JSON: something other than a JSON function looks at it */
    struct use *children; /* of a struct, one for each of its fields; unused ones have no `field` */
    size_t position;
    size_t seen_by; /* of a column: the last condition that listed it, counted from 1 */
    size_t step;    /* of a column: the step for conditions on it alone, counted from 1 */
} use;

typedef struct draft {
    pn_term **conditions;
    size_t count;
    size_t capacity;
    size_t written_at;
    size_t rank;
    pn_term *condition;
    pn_filter_step step;
} draft;

typedef struct layout {
    pn_binder *b;
    use *columns; /* in the order met */
    size_t column_count;
    size_t *listed; /* the columns of the condition being walked */
    size_t listed_count;
    size_t condition; /* counted from 1 */
    draft *drafts;
    size_t draft_count;
} layout;

/* Metadata can give a struct a meaning as a whole, as with blobs and extension types. */
static bool can_prune(const pn_field *field) {
    return field->type.id == PN_STRUCT && field->type.child_count &&
           !pn_field_metadata(field, "ARROW:extension:name").data &&
           !pn_field_metadata(field, "lance-encoding:blob").data;
}

static use *use_column(layout *l, const pn_field *field) {
    size_t i = 0;
    while (i < l->column_count && l->columns[i].field != field) i++;
    use *column = &l->columns[i];
    if (i == l->column_count) l->columns[l->column_count++] = (use){.field = field, .position = i};
    if (column->seen_by != l->condition) l->listed[l->listed_count++] = i;
    column->seen_by = l->condition;
    return column;
}

static pennon_status use_child(layout *l, use **at, const pn_field *child) {
    const pn_type *type = &(*at)->field->type;
    if (!(*at)->children) (*at)->children = PN_NEW(l->b->arena, use, type->child_count);
    if (!(*at)->children) return pn_out_of_memory(l->b->error);
    *at = &(*at)->children[child - type->children];
    (*at)->field = child;
    return PENNON_OK;
}

/* `parent` is the term of which it is the first argument, or NULL. */
static pennon_status note_uses(layout *l, const pn_term *term, const pn_term *parent) {
    for (size_t i = 0; i < term->count; i++) PN_TRY(note_uses(l, term->args[i], i ? NULL : term));
    if (term->kind != PN_TERM_COLUMN) return PENNON_OK;
    use *at = use_column(l, term->path->field);
    for (size_t i = 1; i < term->path_length; i++) PN_TRY(use_child(l, &at, term->path[i].field));
    if (parent && parent->kind == PN_TERM_IS_NULL) return PENNON_OK;
    at->whole = true;
    at->as_text |= !parent || !parent->function || pn_parameter_of(parent->function, 0) != 'j';
    return PENNON_OK;
}

/* Copies the field, with only the leaves that are used. Any one leaf tells a struct's nulls. */
static pennon_status prune(layout *l, use *at, pn_field *out) {
    const pn_type *type = &at->field->type;
    at->whole |= l->b->keeps_structs || !can_prune(at->field);
    if (at->whole) {
        PN_TRY(pn_field_copy(l->b->arena, at->field, out, l->b->error));
        if (!out->is_jsonb || at->as_text || !l->b->reads_jsonb) return PENNON_OK;
        out->type.id = PN_LARGE_BINARY;
        out->is_jsonb = false;
        return PENNON_OK;
    }
    if (!at->children) PN_TRY(use_child(l, &(use *){at}, type->children));

    pn_field shell = *at->field;
    shell.type.child_count = 0;
    PN_TRY(pn_field_copy(l->b->arena, &shell, out, l->b->error));
    pn_field *children = PN_NEW(l->b->arena, pn_field, type->child_count);
    if (!children) return pn_out_of_memory(l->b->error);
    out->type.children = children;
    for (use *child = at->children; child < at->children + type->child_count; child++) {
        if (!child->field) continue;
        child->position = out->type.child_count++;
        PN_TRY(prune(l, child, &children[child->position]));
    }
    return PENNON_OK;
}

static void set_positions(const layout *l, const pn_term *term) {
    for (size_t i = 0; i < term->count; i++) set_positions(l, term->args[i]);
    if (term->kind != PN_TERM_COLUMN) return;
    const use *at = l->columns;
    while (at->field != term->path->field) at++;
    term->path->position = at->position;
    bool pruned = true;
    for (size_t i = 1; i < term->path_length; i++) {
        size_t index = (size_t)(term->path[i].field - at->field->type.children);
        pruned &= !at->whole;
        at = &at->children[index];
        term->path[i].position = pruned ? at->position : index;
    }
}

static pennon_status add_to_draft(layout *l, draft *d, pn_term *condition) {
    if (d->count == d->capacity) {
        d->capacity = 2 * d->capacity + 2;
        pn_term **conditions = PN_NEW(l->b->arena, pn_term *, d->capacity);
        if (!conditions) return pn_out_of_memory(l->b->error);
        pn_copy((void *)conditions, (const void *)d->conditions, d->count * sizeof *conditions);
        d->conditions = conditions;
    }
    d->conditions[d->count++] = condition;
    return PENNON_OK;
}

/* A condition that can fail has a step to itself, since any earlier one may be its guard. */
static pennon_status place_condition(layout *l, pn_term *condition) {
    l->condition++;
    l->listed_count = 0;
    PN_TRY(note_uses(l, condition, NULL));
    use *only = l->listed_count == 1 && !condition->can_fail ? &l->columns[l->listed[0]] : NULL;
    if (only && only->step) return add_to_draft(l, &l->drafts[only->step - 1], condition);

    size_t *columns = PN_NEW(l->b->arena, size_t, l->listed_count);
    if (!columns) return pn_out_of_memory(l->b->error);
    pn_copy(columns, l->listed, l->listed_count * sizeof *columns);
    draft *d = &l->drafts[l->draft_count++];
    d->written_at = l->draft_count;
    d->step = (pn_filter_step){l->listed_count, columns, condition->can_fail};
    if (only) only->step = l->draft_count;
    return add_to_draft(l, d, condition);
}

/* Without statistics, a guess at the percentage of rows that a condition removes. */
static size_t percent_removed(const pn_term *term) {
    if (term->kind == PN_TERM_NOT) return 100 - percent_removed(term->args[0]);
    if (term->equals || term->kind == PN_TERM_IS_NULL) return 90;
    if (term->kind == PN_TERM_AND) return 80;
    return term->kind == PN_TERM_TEST && !pn_op_is_comparison(term->op) ? 75 : 50;
}

static int compare_drafts(const void *left, const void *right) {
    const draft *a = left, *b = right;
    if (a->rank != b->rank) return a->rank < b->rank ? -1 : 1;
    return a->written_at < b->written_at ? -1 : 1;
}

/* The step that pays least for each row that it removes goes first. */
static pennon_status order_steps(layout *l, pn_bound_filter *bound) {
    for (draft *d = l->drafts; d < l->drafts + l->draft_count; d++) {
        PN_TRY(pn_bind_connective(l->b, PN_TERM_AND, d->conditions, d->count, &d->condition));
        d->rank =
            d->step.can_fail ? SIZE_MAX : d->condition->cost * 1000 / percent_removed(d->condition);
    }
    qsort(l->drafts, l->draft_count, sizeof *l->drafts, compare_drafts);
    pn_filter_step *steps = PN_NEW(l->b->arena, pn_filter_step, l->draft_count);
    bound->conditions = PN_NEW(l->b->arena, pn_term *, l->draft_count);
    if (!steps || !bound->conditions) return pn_out_of_memory(l->b->error);
    for (size_t i = 0; i < l->draft_count; i++) {
        steps[i] = l->drafts[i].step;
        bound->conditions[i] = l->drafts[i].condition;
        bound->slots = pn_max(bound->slots, bound->conditions[i]->slots);
    }
    bound->filter.steps = steps;
    bound->filter.step_count = l->draft_count;
    return PENNON_OK;
}

static pennon_status start_layout(pn_binder *b, const pn_term *term, layout *out) {
    enum { META_COLUMNS = 16 }; /* at most */
    size_t most_columns = pn_min(term->size, b->schema->type.child_count + META_COLUMNS);
    *out = (layout){.b = b};
    PN_TRY(PN_BINDER_NEW(b, most_columns, &out->columns));
    return PN_BINDER_NEW(b, most_columns, &out->listed);
}

static pennon_status list_columns(layout *l, const pn_term *term, pn_bound_filter *bound) {
    pn_field *columns;
    PN_TRY(PN_BINDER_NEW(l->b, l->column_count, &columns));
    for (size_t i = 0; i < l->column_count; i++) PN_TRY(prune(l, &l->columns[i], &columns[i]));
    set_positions(l, term);
    bound->filter.columns = columns;
    bound->filter.column_count = l->column_count;
    return PENNON_OK;
}

pennon_status pn_lay_out_steps(pn_binder *b, pn_term *condition, pn_bound_filter *bound) {
    if (pn_term_holds(condition, PN_VALUE_BOOL) && condition->value.truth) return PENNON_OK;
    bool splits = condition->kind == PN_TERM_AND;
    size_t count = splits ? condition->count : 1;
    layout l;
    PN_TRY(start_layout(b, condition, &l));
    PN_TRY(PN_BINDER_NEW(b, count, &l.drafts));
    for (size_t i = 0; i < count; i++)
        PN_TRY(place_condition(&l, splits ? condition->args[i] : condition));
    PN_TRY(list_columns(&l, condition, bound));
    return order_steps(&l, bound);
}

pennon_status pn_lay_out_columns(pn_binder *b, pn_term *value, pn_bound_filter *bound) {
    layout l;
    PN_TRY(start_layout(b, value, &l));
    PN_TRY(note_uses(&l, value, NULL));
    bound->slots = value->slots;
    return list_columns(&l, value, bound);
}
