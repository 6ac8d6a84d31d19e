/* Creating and deleting tags. table/refs.c draws their files. */
#ifndef PN_WRITE_TAGS_H
#define PN_WRITE_TAGS_H

#include "table/snapshot.h"

PN_STATUS pn_tag_check_name(const char *name, pennon_error *error);
PN_STATUS pn_tag_check_unused(const pn_branch *table, const char *name, pennon_error *error);

typedef enum pn_tag_mode {
    PN_TAG_NEW,
    PN_TAG_NEW_OR_SAME, /* one that names this version already will do */
    PN_TAG_ANY,
} pn_tag_mode;

PN_STATUS pn_tag_put(const pn_snapshot *version, const char *name, pn_tag_mode mode,
                     pennon_error *error);
PN_STATUS pn_tag_delete(const pn_branch *table, const char *name, pennon_error *error);

#endif
