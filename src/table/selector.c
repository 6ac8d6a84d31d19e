#include "table/selector.h"

#include "table/blob.h"

typedef struct search {
    const pn_snapshot *snapshot;
    const pn_data_file *file;
    pn_arena *arena;
    bool one_leaf; /* any one leaf will do, for the lists and nulls above it */
    bool misses;   /* the file lacks something that was asked for */
} search;

const pn_field *pn_child_by_id(const pn_field *parent, int32_t id, size_t hint) {
    const pn_type *type = &parent->type;
    if (hint < type->child_count && type->children[hint].id == id) return &type->children[hint];
    for (size_t i = 0; i < type->child_count; i++) {
        if (type->children[i].id == id) return &type->children[i];
    }
    return NULL;
}

/* Ids usually ascend, so a binary search is tried before a full one. */
static int32_t column_of(const pn_data_file *file, int32_t id) {
    size_t low = 0;
    for (size_t count = file->field_count; count > 1; count -= count / 2)
        low += file->field_ids[low + count / 2] <= id ? count / 2 : 0;
    if (file->field_count && file->field_ids[low] == id) return file->columns[low];
    for (size_t i = 0; !file->ids_ascend && i < file->field_count; i++) {
        if (file->field_ids[i] == id) return file->columns[i];
    }
    return PN_NO_COLUMN;
}

/* From format 2.1 on a struct has a column only if it is packed. Before, every struct has one. */
static bool is_packed(const pn_data_file *file, const pn_field *stored, int32_t column) {
    if (column == PN_NO_COLUMN || stored->type.id != PN_STRUCT) return false;
    if (file->major == 2 && file->minor >= 1) return true;
    if (pn_data_file_is_legacy(file)) return false;
    if (pn_is_blob_description(stored)) return true;
    /* Releases differ in which values ask for packing, so the file has the last word. */
    return (pn_field_metadata(stored, "lance-encoding:packed").data ||
            pn_field_metadata(stored, "packed").data) &&
           column_of(file, stored->type.children->id) == PN_NO_COLUMN;
}

/* Sets out->field if the file holds any of `wanted`. */
static pennon_status select_field(search *in, const pn_field *wanted, const pn_field *stored,
                                  bool in_packed, pn_selector *out, pn_field *held,
                                  pennon_error *error) {
    int32_t column = in_packed ? PN_NO_COLUMN : column_of(in->file, stored->id);
    *out = (pn_selector){.column = column};
    if (stored->type.id == PN_DICTIONARY)
        out->dictionary = pn_snapshot_dictionary(in->snapshot, stored->id);
    *held = *wanted;
    if (!pn_has_stored_children(wanted)) {
        bool is_pruned_away = pn_has_stored_children(stored);
        if (!is_pruned_away && (in_packed || column != PN_NO_COLUMN)) out->field = stored;
        in->misses |= !out->field;
        return PENNON_OK;
    }

    pn_selector *children = PN_NEW(in->arena, pn_selector, wanted->type.child_count);
    pn_field *held_children = PN_NEW(in->arena, pn_field, wanted->type.child_count);
    if (!children || !held_children) return pn_out_of_memory(error);
    bool packed = is_packed(in->file, stored, column);
    size_t count = 0;
    for (size_t i = 0; i < wanted->type.child_count && !(in->one_leaf && count); i++) {
        const pn_field *child = &wanted->type.children[i];
        const pn_field *stored_child = pn_child_by_id(stored, child->id, i);
        assert(stored_child);
        PN_TRY(select_field(in, child, stored_child, in_packed || packed, &children[count],
                            &held_children[count], error));
        count += children[count].field != NULL;
    }
    if (!packed && in->file->major == 2 && in->file->minor >= 1) out->column = PN_NO_COLUMN;
    out->field = count ? stored : NULL;
    out->children = children;
    held->type.children = held_children;
    out->child_count = held->type.child_count = count;
    return PENNON_OK;
}

/* Adds a source for each file that holds part of `wanted`, or with `one_leaf` for the first. */
static pennon_status gather(const pn_fragment *fragment, const pn_field *wanted,
                            const pn_field *stored, search in, pn_field_sources *out,
                            pennon_error *error) {
    for (size_t n = 0; n < fragment->file_count; n++) {
        /* Some writers of format 0.1 gave a new field the id of a dropped one, which an earlier
         * file still holds. */
        size_t i = pn_data_file_is_legacy(fragment->files) ? fragment->file_count - 1 - n : n;
        pn_field_source source = {.file = i};
        in.file = &fragment->files[i];
        in.misses = false;
        PN_TRY(select_field(&in, wanted, stored, false, &source.selector, &source.held, error));
        if (!source.selector.field) continue;
        if (out->count == 1) {
            out->source = PN_NEW(in.arena, pn_field_source, fragment->file_count + 1);
            if (!out->source) return pn_out_of_memory(error);
            out->source[0] = out->first;
        }
        out->source[out->count++] = source;
        out->is_whole = out->count == 1 && !in.misses && !in.one_leaf;
        if (out->is_whole || in.one_leaf) break;
    }
    return PENNON_OK;
}

pennon_status pn_field_sources_find(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                    const pn_field *field, pn_arena *arena, pn_field_sources *out,
                                    pennon_error *error) {
    out->count = 0;
    out->is_whole = false;
    out->source = &out->first;
    const pn_field *stored = pn_snapshot_field(snapshot, field->id);
    assert(stored);
    search in = {.snapshot = snapshot, .arena = arena};
    PN_TRY(gather(fragment, field, stored, in, out, error));
    if (out->count || !pn_has_stored_children(stored)) return PENNON_OK;
    in.one_leaf = true;
    return gather(fragment, stored, stored, in, out, error);
}
