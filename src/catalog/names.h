/* The identifiers of tables and namespaces, and sets of names. */
#ifndef PN_CATALOG_NAMES_H
#define PN_CATALOG_NAMES_H

#include <jansson.h>

#include "table/refs.h"

/* The levels of a namespace from the outermost, followed by the name if it is a table's. */
typedef struct pn_id {
    const char *const *parts;
    size_t count;
} pn_id;

static inline pn_id pn_id_parent(pn_id id) { return (pn_id){id.parts, id.count - 1}; }
static inline const char *pn_id_name(pn_id id) { return id.parts[id.count - 1]; }

/* Refuses what no catalog can name, and what would mean something else in a path. */
PN_STATUS pn_id_check(pn_id id, pennon_error *error);

/* For people: parted by dots, with backticks around a part that holds one. */
typedef struct pn_id_label {
    char text[400];
} pn_id_label;
pn_id_label pn_id_print(pn_id id);

/* Adds the parts to a URL, each encoded, and so is the `delimiter` between them. */
void pn_id_encode(pn_id id, const char *delimiter, pn_text *url);

/* A set is the keys of a JSON object, or NULL while it is empty; json_decref() ends it. A name that
 * is not UTF-8 is left out. */
PN_STATUS pn_set_add(json_t **set, const char *name, pennon_error *error);
PN_STATUS pn_set_sort(json_t *set, pn_arena *arena, pn_names *out, pennon_error *error);

#endif
