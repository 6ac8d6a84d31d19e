/* The numbers that a fragment records for each of its rows. */
#ifndef PN_FORMAT_SEQUENCE_H
#define PN_FORMAT_SEQUENCE_H

#include "base/wire/protobuf_write.h"

/* A RowIdSequence lists segments, and a RowDatasetVersionSequence runs. */
enum { PN_SEQUENCE_ITEMS = 1 };

/* The rows of one version. Of the span, a segment, only the length counts. */
enum { PN_RUN_SPAN = 1, PN_RUN_VERSION = 2 };

/* A U64Segment is one of these. The first three are ranges, and the others arrays. */
enum {
    PN_SEGMENT_RANGE = 1,
    PN_SEGMENT_RANGE_WITH_HOLES = 2,
    PN_SEGMENT_RANGE_WITH_BITMAP = 3,
    PN_SEGMENT_SORTED_ARRAY = 4,
    PN_SEGMENT_ARRAY = 5,
};

enum {
    PN_RANGE_START = 1,
    PN_RANGE_END = 2,
    PN_RANGE_LEFT_OUT = 3, /* an ascending array of holes, or a bit for each number that is in */
};

/* An array is one of these, with values of 2 to the power of that number bytes. */
enum { PN_NUMBERS_U16 = 1, PN_NUMBERS_U32 = 2, PN_NUMBERS_U64 = 3 };
enum { PN_NUMBERS_BASE = 1 /* to add to each */, PN_NUMBERS_BYTES = 2 };

/* Each adds items to a sequence, so a long one can be put a piece at a time. Row ids are distinct
 * and below UINT64_MAX, and come in any order. Putting no rows puts nothing. */
void pn_put_row_ids(pn_proto_writer *out, const uint64_t *ids, size_t count);
void pn_put_row_id_range(pn_proto_writer *out, uint64_t first, uint64_t count);
void pn_put_row_versions(pn_proto_writer *out, const uint64_t *versions, size_t count);
void pn_put_version_run(pn_proto_writer *out, uint64_t version, uint64_t count);

#endif
