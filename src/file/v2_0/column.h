/* Reading the columns of format 2.0, in which lists and structs have columns of their own. */
#ifndef PN_FILE_V2_0_COLUMN_H
#define PN_FILE_V2_0_COLUMN_H

#include "file/file.h"

/* See pn_file_read() and pn_file_read_coded(). */
PN_STATUS pn_v2_0_read(const pn_file_reader *reader, const pn_selector *selector, pn_rows rows,
                       pn_array *out, pennon_error *error);
PN_STATUS pn_v2_0_read_coded(const pn_file_reader *reader, const pn_selector *selector,
                             pn_rows rows, const pn_array *model, pn_coded *out,
                             pennon_error *error);

#endif
