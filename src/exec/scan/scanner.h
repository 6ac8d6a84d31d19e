/* One thread's means of finding the rows of a range that are live and pass a filter, and of reading
 * columns for just those. */
#ifndef PN_EXEC_SCAN_SCANNER_H
#define PN_EXEC_SCAN_SCANNER_H

#include "exec/run.h"
#include "expr/filter.h"
#include "table/snapshot.h"

typedef struct pn_scanner pn_scanner;

/* `filter` may be NULL. The arguments outlive the scanner, which counts its work in the run. */
PN_STATUS pn_scanner_create(pn_run *run, const pn_snapshot *snapshot, const pn_filter *filter,
                            pn_scanner **out, pennon_error *error);
void pn_scanner_close(pn_scanner *scanner);

/* The picks last until the next call. Ranges of about 65,536 rows stay in cache. */
PN_STATUS pn_scanner_select(pn_scanner *scanner, pn_range range, pn_rows *out, pennon_error *error);
PN_STATUS pn_scanner_count(pn_scanner *scanner, pn_range range, uint64_t *out, pennon_error *error);

/* As pn_fragment_read(), for any rows; with none it does nothing. */
PN_STATUS pn_scanner_read(pn_scanner *scanner, const pn_fragment *fragment, const pn_field *field,
                          pn_rows rows, pn_array *out, pennon_error *error);
/* The same for `count` fields, into as many arrays. */
PN_STATUS pn_scanner_read_columns(pn_scanner *scanner, const pn_fragment *fragment,
                                  const pn_field *fields, size_t count, pn_rows rows,
                                  pn_array *arrays, pennon_error *error);

/* From now on pn_scanner_read_columns() may leave columns coded for these; see arrow/layouts.h. */
void pn_scanner_keep_codes(pn_scanner *scanner, uint64_t layouts);

/* From now on, whether a read fails where it would have to fetch; see pn_is_miss(). */
void pn_scanner_expect_hits(pn_scanner *scanner, bool expects);

#endif
