/* The field ids of new columns.
 *
 * Lance gives a new column the id after the highest that the table has now, which may be that of a
 * dropped column. Files and indexes name columns by id alone. So if a writer that began before the
 * drop commits after the addition, the new column shows the dropped one's values, or is searched by
 * its index. Pennon's commits notice that. Lance's do not, and some of them even pass over versions
 * that have been cleaned up. So we use no id a second time. */
#ifndef PN_WRITE_FIELD_IDS_H
#define PN_WRITE_FIELD_IDS_H

#include "format/manifest.h"
#include "table/snapshot.h"

/* The highest id that a version's schema or files have; -1 if there is none. */
int32_t pn_highest_field_id(const pn_snapshot *table);

/* The mark for the version after `head`, whose manifest is given too. Nothing is read. */
pn_field_mark pn_field_mark_after(const pn_snapshot *head, const pn_manifest *manifest);

/* Starts as {0}. */
typedef struct pn_used_ids {
    pn_field_mark mark;
    bool has_skipped; /* the ids of versions that are gone */
} pn_used_ids;

/* Extends the mark through the table's version, so that its next id is free. It reads the versions
 * that no mark speaks of. */
PN_STATUS pn_used_ids_find(const pn_snapshot *table, pn_used_ids *used, pennon_error *error);

/* Comes just before the commit that takes the next id, so that a refused change uses up none. */
PN_STATUS pn_used_ids_record(const pn_snapshot *table, const pn_used_ids *used,
                             pennon_error *error);

#endif
