/* Formats 2.1 and 2.2, in which only leaves have columns. These are pn_file_read() and
 * pn_file_read_coded() for them. */
#ifndef PN_FILE_V2_1_COLUMN_H
#define PN_FILE_V2_1_COLUMN_H

#include "file/file.h"

/* A column of blobs reads as their descriptions: a struct of position and size, both uint64. */
PN_STATUS pn_v2_1_read(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                       pn_array *out, pennon_error *error);
PN_STATUS pn_v2_1_read_coded(const pn_file_reader *reader, const pn_selector *selector,
                             pn_rows rows, const pn_array *model, pn_coded *out,
                             pennon_error *error);

#endif
