#include "table/merge.h"

typedef struct piece {
    const pn_field *held;
    pn_array *array;
} piece;

static void swap_buffers(pn_buffer *a, pn_buffer *b) {
    pn_buffer was_a = *a;
    *a = *b;
    *b = was_a;
}

/* Takes the length, the offsets and the validity of one level. */
static pennon_status merge_level(const pn_field *field, const piece *pieces, size_t count,
                                 pn_array *out, pennon_error *error) {
    pn_array *first = pieces[0].array;
    for (size_t i = 1; i < count; i++) {
        const pn_array *other = pieces[i].array;
        if (other->length != first->length ||
            !pn_bytes_equal(pn_buffer_bytes(&other->offsets), pn_buffer_bytes(&first->offsets)))
            return pn_corrupt(error, "the files of a fragment disagree on the lists of '%s'",
                              field->name);
        if (!pn_array_has_nulls(other)) first->validity.size = 0;
        if (pn_array_has_nulls(first))
            pn_bitmap_or(first->validity.data, other->validity.data, first->length);
    }
    out->length = first->length;
    swap_buffers(&out->offsets, &first->offsets);
    swap_buffers(&out->validity, &first->validity);
    return PENNON_OK;
}

static pennon_status merge(const pn_field *field, const piece *pieces, size_t count,
                           pn_arena *arena, pn_array *out, pennon_error *error) {
    if (!pn_has_stored_children(field) && field->type.id != PN_STRUCT) {
        pn_array_release(out);
        *out = pn_array_move(pieces[0].array);
        return PENNON_OK;
    }
    PN_TRY(merge_level(field, pieces, count, out, error));
    size_t child_length = out->length;
    if (out->layout == PN_LAYOUT_LIST) child_length = pn_array_offset(out, out->length);
    if (out->layout == PN_LAYOUT_FIXED_LIST) child_length *= out->width;

    piece *below = PN_NEW(arena, piece, count);
    if (!below) return pn_out_of_memory(error);
    for (size_t c = 0; c < field->type.child_count; c++) {
        const pn_field *child = &field->type.children[c];
        size_t found = 0;
        for (size_t i = 0; i < count; i++) {
            const pn_field *held = pn_child_by_id(pieces[i].held, child->id, c);
            if (held)
                below[found++] =
                    (piece){held, &pieces[i].array->children[held - pieces[i].held->type.children]};
        }
        PN_TRY(found ? merge(child, below, found, arena, &out->children[c], error)
                     : pn_array_append_nulls(&out->children[c], child_length, error));
    }
    return PENNON_OK;
}

pennon_status pn_merge_field_sources(const pn_field *field, const pn_field_sources *sources,
                                     pn_array *parts, pn_arena *arena, pn_array *out,
                                     pennon_error *error) {
    piece *pieces = PN_NEW(arena, piece, sources->count);
    if (!pieces) return pn_out_of_memory(error);
    for (size_t i = 0; i < sources->count; i++)
        pieces[i] = (piece){&sources->source[i].held, &parts[i]};
    return merge(field, pieces, sources->count, arena, out, error);
}
