#include "compute/projection.h"

#include <stdlib.h>

#include "arrow/convert.h"
#include "arrow/name_index.h"
#include "arrow/select.h"
#include "compute/prune.h"
#include "runtime/cancel_scope.h"
#include "table/row_ids.h"

/* Where in `stored` an output column comes from. */
typedef struct pn_source {
    /* If set, there is no path: `steps` has the position of each of its columns. */
    const pn_computed *computed;
    size_t depth;
    const char **names;
    size_t *steps;  /* the child to enter at each level */
    pn_field field; /* as pn_column_field() gives it, pruned */
    bool is_shared; /* a later column needs some of it, so this one takes a copy */
    bool converts;
    const struct pn_source *next_alike; /* a later one from the same top-level column */
} pn_source;

static pennon_status select_column(pn_needs *needs, const pn_field *schema,
                                   const pn_selection *selection, size_t index, size_t guess,
                                   pn_source *source, pn_field *output, pennon_error *error) {
    const char *name = selection->columns[index];
    const pn_field *shape = selection->shape ? &selection->shape->type.children[index] : NULL;
    pn_column_path path;
    PN_TRY(pn_column_find(schema, name, guess, &path, error));
    *output = shape ? *shape : pn_column_field(&path);
    if (!shape && path.depth > 1) output->name = name;

    source->depth = path.depth;
    source->names = PN_NEW(needs->arena, const char *, path.depth);
    source->steps = PN_NEW(needs->arena, size_t, path.depth);
    if (!source->names || !source->steps) return pn_out_of_memory(error);
    for (size_t i = 0; i < path.depth; i++) source->names[i] = path.fields[i]->name;
    PN_TRY(pn_needs_add(needs, &path, shape ? &shape->type : NULL, error));
    source->steps[0] = needs->latest;
    return PENNON_OK;
}

static pennon_status select_inputs(pn_needs *needs, const pn_field *schema,
                                   const pn_computed *computed, pn_source *source,
                                   pennon_error *error) {
    source->computed = computed;
    source->field = computed->result;
    source->steps = PN_NEW(needs->arena, size_t, computed->column_count);
    if (!source->steps) return pn_out_of_memory(error);
    for (size_t i = 0; i < computed->column_count; i++) {
        const char *name = computed->columns[i].name;
        const size_t at = pn_child_named(&schema->type, name, 0);
        const pn_column_path path = {
            .depth = 1,
            .fields = {at == SIZE_MAX ? pn_meta_column(name) : &schema->type.children[at]}};
        PN_TRY(pn_needs_add(needs, &path, NULL, error));
        source->steps[i] = needs->latest;
    }
    return PENNON_OK;
}

static size_t count_inputs(const pn_selection *selection) {
    size_t count = 0;
    for (size_t i = 0; selection->computed && i < selection->column_count; i++)
        count += selection->computed[i] ? selection->computed[i]->column_count : 0;
    return count;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static pennon_status refuse_repeats(pn_arena *arena, const pn_type *output, pennon_error *error) {
    const char **names = PN_NEW(arena, const char *, output->child_count);
    if (!names) return pn_out_of_memory(error);
    for (size_t i = 0; i < output->child_count; i++) names[i] = output->children[i].name;
    qsort(names, output->child_count, sizeof *names, compare_names);
    for (size_t i = 1; i < output->child_count; i++) {
        if (strcmp(names[i - 1], names[i]) == 0)
            return pn_invalid(error, "the column '%s' is asked for twice; name it once", names[i]);
    }
    return PENNON_OK;
}

static void locate(pn_source *source, const pn_field *stored) {
    const pn_field *field = stored;
    bool nullable = false;
    for (size_t i = 0; i < source->depth; i++) {
        source->steps[i] = pn_child_named(&field->type, source->names[i], source->steps[i]);
        field = &field->type.children[source->steps[i]];
        nullable |= field->nullable;
    }
    source->field = *field;
    source->field.nullable = nullable;
}

static bool overlap(const pn_source *a, const pn_source *b) {
    return memcmp(a->steps, b->steps, pn_min(a->depth, b->depth) * sizeof *a->steps) == 0;
}

static pennon_status find_shared(pn_arena *arena, pn_source *sources, size_t count,
                                 size_t stored_count, pennon_error *error) {
    const pn_source **first_after = PN_NEW(arena, const pn_source *, stored_count);
    if (!first_after) return pn_out_of_memory(error);
    for (size_t i = count; i-- > 0;) {
        pn_source *source = &sources[i];
        if (source->computed) continue;
        source->next_alike = first_after[source->steps[0]];
        first_after[source->steps[0]] = source;
        for (const pn_source *later = source->next_alike; later && !source->is_shared;
             later = later->next_alike)
            source->is_shared = overlap(source, later);
    }
    return PENNON_OK;
}

/* Leaves projection->sources NULL if there is nothing to do. */
static pennon_status link_sources(pn_projection *projection, pn_source *sources, bool is_shaped,
                                  pennon_error *error) {
    const pn_type *output = &projection->output.type;
    bool in_place = output->child_count == projection->stored.type.child_count, converts = false;
    pn_mismatches found = {0};
    for (size_t i = 0; i < output->child_count; i++) {
        pn_source *source = &sources[i];
        if (!source->computed) locate(source, &projection->stored);
        in_place &= source->depth == 1 && source->steps[0] == i;
        if (is_shaped) pn_convert_check(&source->field, &output->children[i], &found);
        source->converts = pn_convert_is_needed(&source->field, &output->children[i]);
        converts |= source->converts || source->computed;
    }
    projection->converts = converts;
    if (!in_place || converts) projection->sources = sources;
    return pn_mismatches_report(&found, error);
}

pennon_status pn_projection_init(pn_projection *projection, pn_arena *arena, const pn_field *schema,
                                 const pn_selection *selection, const pn_field *also,
                                 size_t also_count, pennon_error *error) {
    *projection = (pn_projection){.stored = *schema, .output = *schema};
    if (!selection->columns) return PENNON_OK;
    size_t count = selection->column_count;
    pn_source *sources = PN_NEW(arena, pn_source, count);
    pn_field *outputs = PN_NEW(arena, pn_field, count);
    if (!sources || !outputs) return pn_out_of_memory(error);
    if (selection->shape) projection->output = *selection->shape;
    projection->output.type = (pn_type){.id = PN_STRUCT, .child_count = count, .children = outputs};

    pn_needs needs;
    PN_TRY(pn_needs_init(&needs, arena, count + also_count + count_inputs(selection), error));
    pn_name_index names = {&schema->type, .arena = arena};
    for (size_t i = 0; i < count; i++) {
        if (selection->shape && selection->computed && selection->computed[i]) {
            outputs[i] = selection->shape->type.children[i];
            PN_TRY(select_inputs(&needs, schema, selection->computed[i], &sources[i], error));
        } else {
            PN_TRY(select_column(&needs, schema, selection, i,
                                 pn_name_index_find(&names, selection->columns[i], i), &sources[i],
                                 &outputs[i], error));
        }
    }
    PN_TRY(refuse_repeats(arena, &projection->output.type, error));
    for (size_t i = 0; i < also_count; i++) {
        pn_column_path path;
        PN_TRY(pn_column_find(schema, also[i].name, 0, &path, error));
        PN_TRY(pn_needs_add(&needs, &path, &also[i].type, error));
    }
    PN_TRY(pn_needs_prune(&needs, &projection->stored.type, error));
    PN_TRY(link_sources(projection, sources, selection->shape != NULL, error));
    return find_shared(arena, sources, count, needs.count, error);
}

static pennon_status lift(const pn_source *source, pn_array *batch, pn_array *out,
                          pennon_error *error) {
    pn_array *field = &batch->children[source->steps[0]];
    for (size_t i = 1; i < source->depth; i++) field = &field->children[source->steps[i]];
    if (source->is_shared) {
        PN_TRY(pn_array_init_like(out, field, field->values.memory, error));
        PN_TRY(pn_array_append(out, field, pn_rows_range(0, field->length), error));
    } else {
        *out = pn_array_move(field);
    }
    const pn_array *parent = batch;
    for (size_t i = 0; i + 1 < source->depth; i++) {
        parent = &parent->children[source->steps[i]];
        PN_TRY(pn_array_inherit_nulls(out, parent, error));
    }
    return PENNON_OK;
}

static pennon_status check_cancelled(void *user, pennon_error *error) {
    (void)user;
    return pn_cancel_scope_check(error);
}

/* `batch` has the length and the bounds, and `stored` the columns. */
static pennon_status compute(const pn_source *source, const pn_array *batch, const pn_array *stored,
                             pn_array *out, pennon_error *error) {
    const pn_computed *computed = source->computed;
    pn_memory *memory = batch->values.memory;
    PN_TRY(pn_array_init(out, &computed->result.type, memory, error));
    pn_array_bound_like(out, batch);
    if (batch->length == 0) return PENNON_OK;
    const pn_array **inputs = pn_calloc(computed->column_count, sizeof *inputs);
    if (!inputs) return pn_out_of_memory(error);
    for (size_t i = 0; i < computed->column_count; i++)
        inputs[i] = &stored->children[source->steps[i]];
    pn_evaluator *evaluator = NULL;
    pennon_status status = pn_computed_evaluator(computed, memory, &evaluator, error);
    if (status == PENNON_OK) {
        pn_evaluator_set_check(evaluator, check_cancelled, NULL);
        status = pn_compute(evaluator, inputs, batch->length, out, error);
    }
    pn_evaluator_close(evaluator);
    pn_free(inputs);
    return status;
}

pennon_status pn_projection_apply(const pn_projection *projection, pn_array *batch,
                                  pennon_error *error) {
    if (!projection->sources) return PENNON_OK;
    const pn_type *output = &projection->output.type;
    pn_array *columns = pn_calloc(output->child_count, sizeof *columns);
    if (!columns) return pn_out_of_memory(error);
    pn_array stored = {.children = batch->children, .child_count = batch->child_count};
    batch->children = columns;
    batch->child_count = output->child_count;
    pennon_status status = PENNON_OK;
    pennon_error unwanted;
    if (!error) error = &unwanted;
    /* First, since lifting moves their inputs away. */
    for (size_t i = 0; status == PENNON_OK && i < output->child_count; i++) {
        if (projection->sources[i].computed)
            status = compute(&projection->sources[i], batch, &stored, &columns[i], error);
    }
    for (size_t i = 0; status == PENNON_OK && i < output->child_count; i++) {
        const pn_source *source = &projection->sources[i];
        if (!source->computed) status = lift(source, &stored, &columns[i], error);
        if (status == PENNON_OK && source->converts)
            status = pn_convert(&columns[i], &source->field, &output->children[i], error);
    }
    pn_array_release(&stored);
    return status;
}

bool pn_projection_loses(const pn_projection *projection, size_t column) {
    return projection->sources && pn_convert_loses(&projection->sources[column].field,
                                                   &projection->output.type.children[column]);
}

void pn_projection_print_source(const pn_projection *projection, size_t column, pn_text *out) {
    if (!projection->sources) {
        pn_column_print(projection->stored.type.children[column].name, out);
        return;
    }
    const pn_source *source = &projection->sources[column];
    if (source->computed) pn_column_print(projection->output.type.children[column].name, out);
    for (size_t i = 0; i < source->depth; i++) pn_column_print(source->names[i], out);
}
