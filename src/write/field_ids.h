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

/* Extends a mark, which may be {0}, through the table's version, so that its next id is free. It
 * reads the versions that no mark speaks of, and may write a file if some of those are gone. */
PN_STATUS pn_field_mark_complete(const pn_snapshot *table, pn_field_mark *mark,
                                 pennon_error *error);

#endif
