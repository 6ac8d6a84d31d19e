/* JSON columns are stored as binary documents and returned as text. */
#ifndef PN_TABLE_JSON_COLUMN_H
#define PN_TABLE_JSON_COLUMN_H

#include "file/file.h"

/* Whether it does so for text in `model`. An array of large binaries gets the documents themselves.
 */
bool pn_selects_jsonb(const pn_selector *selector, const pn_array *model);

/* As pn_file_read(), for a selector that does. */
PN_STATUS pn_file_read_json(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                            pn_array *out, pennon_error *error);

#endif
