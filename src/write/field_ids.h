/* The field ids of new columns.
 *
 * Lance gives a new column the id after the highest that the table has now, which may be that of a
 * dropped column. Files and indexes name columns by id alone. So if a writer that began before the
 * drop commits after the addition, the new column shows the dropped one's values, or is searched by
 * its index. Pennon's commits notice that, but Lance's do not, so we use no id a second time. */
#ifndef PN_WRITE_FIELD_IDS_H
#define PN_WRITE_FIELD_IDS_H

#include "table/snapshot.h"

/* The highest id that a version's schema or files have; -1 if there is none. */
int32_t pn_highest_field_id(const pn_snapshot *table);

/* The same, but also of the schemas of the versions from `first` on that have not been cleaned up.
 * *is_whole tells whether none has. */
PN_STATUS pn_highest_field_id_since(const pn_snapshot *table, uint64_t first, int32_t *out,
                                    bool *is_whole, pennon_error *error);

/* The first of a run of ids that no version has used. */
PN_STATUS pn_choose_field_ids(const pn_snapshot *table, int32_t *out, pennon_error *error);

#endif
