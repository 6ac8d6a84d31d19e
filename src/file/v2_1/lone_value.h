/* A column of one large value, of which a reader wants only some bytes. */
#ifndef PN_FILE_V2_1_LONE_VALUE_H
#define PN_FILE_V2_1_LONE_VALUE_H

#include "file/container.h"

/* Where the file has the only value of a top-level column of large binaries. *out is empty unless
 * it is stored as it is; then pn_file_read() has to decode it. */
PN_STATUS pn_find_lone_value(const pn_file_reader *reader, const pn_selector *selector,
                             pn_extent *out, pennon_error *error);

#endif
