/* A record is a row of PN_CODE_FILE on its way there: the values of its columns, side by side. */
#ifndef PN_WRITE_INDEX_VECTOR_RECORDS_H
#define PN_WRITE_INDEX_VECTOR_RECORDS_H

#include "index/vector/partition.h"

/* All codings have the first two, RQ the next three, and with extra bits the rest. */
typedef enum pn_record_column {
    PN_RECORD_NAME,
    PN_RECORD_CODES,
    PN_RECORD_BIAS,
    PN_RECORD_SCALE,
    PN_RECORD_ERROR,
    PN_RECORD_EXTRA,
    PN_RECORD_FINE_BIAS,
    PN_RECORD_FINE_SCALE,
    PN_RECORD_COLUMNS
} pn_record_column;

/* It points into itself, and is not copied. */
typedef struct pn_record_layout {
    size_t column_count, size;
    size_t offsets[PN_RECORD_COLUMNS], widths[PN_RECORD_COLUMNS]; /* 0 for those that it lacks */
    pn_field fields[PN_RECORD_COLUMNS], items[PN_RECORD_COLUMNS];
} pn_record_layout;

void pn_record_layout_init(pn_record_layout *layout, const pn_vector_model *model);

static inline void pn_record_put(const pn_record_layout *layout, uint8_t *record,
                                 pn_record_column column, const void *value) {
    memcpy(record + layout->offsets[column], value, layout->widths[column]);
}

/* The record of a row that pn_partition_read() has given, under a new name. */
void pn_record_of(const pn_record_layout *layout, const pn_vector_model *model,
                  const pn_partition *partition, size_t row, uint64_t name, uint8_t *out);

#endif
