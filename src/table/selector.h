/* Finding a field in the files of a fragment. Usually one file holds all of it. But a field that
 * was added to a struct later is in a file of its own, or in none while it is null throughout. */
#ifndef PN_TABLE_SELECTOR_H
#define PN_TABLE_SELECTOR_H

#include "file/file.h"
#include "table/snapshot.h"

/* What one file holds of a field. */
typedef struct pn_field_source {
    size_t file; /* its position in the fragment */
    pn_selector selector;
    pn_field held; /* the type of what the selector reads */
} pn_field_source;

typedef struct pn_field_sources {
    size_t count;  /* 0: the field is null throughout */
    bool is_whole; /* there is one source, and it has just the type of the field */
    pn_field_source *source;
    pn_field_source first; /* where `source` points if one is enough */
} pn_field_sources;

/* `field` is as pn_fragment_read() takes it. */
PN_STATUS pn_field_sources_find(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                const pn_field *field, pn_arena *arena, pn_field_sources *out,
                                pennon_error *error);

/* Whether its children are fields with ids and columns of their own. */
static inline bool pn_has_stored_children(const pn_field *field) {
    return field->type.child_count && field->type.id != PN_DICTIONARY &&
           field->type.children[0].id != PN_NO_FIELD_ID;
}

/* The child with that id, which is likely to be at `hint`; or NULL. */
const pn_field *pn_child_by_id(const pn_field *parent, int32_t id, size_t hint);

#endif
