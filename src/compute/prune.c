#include "compute/prune.h"

#include "arrow/convert.h"
#include "base/hash.h"

typedef struct pn_need {
    const pn_field *field; /* NULL: not needed */
    bool is_whole;
    struct pn_need *children; /* one for each of the field's, once any is needed */
} pn_need;

pennon_status pn_needs_init(pn_needs *needs, pn_arena *arena, size_t most, pennon_error *error) {
    *needs = (pn_needs){.arena = arena, .columns = PN_NEW(arena, pn_need, most)};
    needs->mask = (SIZE_MAX >> __builtin_clzll(most | 1)) * 2 + 1;
    needs->by_field = PN_NEW(arena, pn_need *, needs->mask + 1);
    return needs->columns && needs->by_field ? PENNON_OK : pn_out_of_memory(error);
}

static pn_need *need_child(pn_arena *arena, pn_need *parent, size_t index) {
    const pn_type *type = &parent->field->type;
    if (!parent->children) parent->children = PN_NEW(arena, pn_need, type->child_count);
    if (!parent->children) return NULL;
    parent->children[index].field = &type->children[index];
    return &parent->children[index];
}

static bool can_prune(const pn_field *field, const pn_type *shape) {
    const pn_type *type = &field->type;
    if (!type->child_count || pn_type_equal(type, shape)) return false;
    if (type->id == PN_STRUCT) return shape->id == PN_STRUCT;
    return (type->id == PN_LIST || type->id == PN_LARGE_LIST) && pn_is_list(shape->id);
}

/* False when memory runs out, which a NULL `need` also tells. */
static bool need_shape(pn_arena *arena, pn_need *need, const pn_type *shape) {
    if (!need) return false;
    const pn_type *type = &need->field->type;
    if (!shape || !can_prune(need->field, shape)) need->is_whole = true;
    if (need->is_whole) return true;
    /* Whether a struct is null is stored with its fields, so one is read even if none is wanted. */
    if (shape->child_count == 0) return need_shape(arena, need_child(arena, need, 0), NULL);
    for (size_t i = 0; i < shape->child_count; i++) {
        const pn_field *wanted = &shape->children[i];
        size_t index = type->id == PN_STRUCT ? pn_child_named(type, wanted->name, i) : 0;
        if (index == SIZE_MAX) need->is_whole = true; /* the conversion's check reports it */
        if (need->is_whole) return true;
        if (!need_shape(arena, need_child(arena, need, index), &wanted->type)) return false;
    }
    return true;
}

static pn_need *need_column(pn_needs *needs, const pn_field *field) {
    for (size_t at = pn_hash(&field, sizeof(pn_field *), 0);; at++) {
        pn_need **slot = &needs->by_field[at & needs->mask];
        if (!*slot) (*slot = &needs->columns[needs->count++])->field = field;
        if ((*slot)->field == field) return *slot;
    }
}

pennon_status pn_needs_add(pn_needs *needs, const pn_column_path *path, const pn_type *shape,
                           pennon_error *error) {
    pn_need *need = need_column(needs, path->fields[0]);
    needs->latest = (size_t)(need - needs->columns);
    for (size_t i = 1; need && i < path->depth; i++)
        need =
            need_child(needs->arena, need, (size_t)(path->fields[i] - need->field->type.children));
    return need_shape(needs->arena, need, shape) ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status prune(pn_arena *arena, const pn_need *needs, size_t count, pn_type *out,
                           pennon_error *error) {
    pn_field *kept = PN_NEW(arena, pn_field, count);
    if (!kept) return pn_out_of_memory(error);
    out->children = kept;
    out->child_count = 0;
    for (const pn_need *need = needs; need < needs + count; need++) {
        if (!need->field) continue;
        pn_field *field = &kept[out->child_count++];
        *field = *need->field;
        if (!need->is_whole)
            PN_TRY(prune(arena, need->children, field->type.child_count, &field->type, error));
    }
    return PENNON_OK;
}

pennon_status pn_needs_prune(const pn_needs *needs, pn_type *out, pennon_error *error) {
    return prune(needs->arena, needs->columns, needs->count, out, error);
}
