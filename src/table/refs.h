/* Tags and branches: the names that a table gives to its versions. */
#ifndef PN_TABLE_REFS_H
#define PN_TABLE_REFS_H

#include "base/text.h"
#include "storage/store.h"

typedef enum pn_ref_kind { PN_TAG, PN_BRANCH } pn_ref_kind;

typedef struct pn_table {
    pn_store *store;
    pn_arena *arena; /* for results */
    const char *uri;
} pn_table;

/* What a tag points at, or where a branch began. */
typedef struct pn_ref {
    const char *branch; /* NULL: main */
    uint64_t version;
} pn_ref;

/* An unknown name is PENNON_NOT_FOUND, with a message that lists the known ones. */
PN_STATUS pn_ref_read(const pn_table *table, pn_ref_kind kind, const char *name, pn_ref *out,
                      pennon_error *error);

/* Where a ref is, if there is one, and otherwise where it belongs. */
PN_STATUS pn_ref_locate(const pn_table *table, pn_ref_kind kind, const char *name, const char **out,
                        pennon_error *error);

typedef struct pn_names {
    const char **names; /* sorted */
    size_t count;
} pn_names;

void pn_names_sort(pn_names names);

PN_STATUS pn_ref_names(const pn_table *table, pn_ref_kind kind, pn_names *out, pennon_error *error);

/* The names in any directory that end in `suffix`, without it. */
PN_STATUS pn_names_list(const pn_table *table, const char *directory, const char *suffix,
                        pn_names *out, pennon_error *error);
/* For a message: the first few, each followed by `suffix`. */
void pn_names_print(pn_names names, const char *suffix, pn_text *out);

/* Where a branch keeps its _versions/ and its data/. `branch` is NULL for main. */
PN_STATUS pn_branch_directory(const pn_table *table, const char *branch, const char **out,
                              pennon_error *error);

#endif
