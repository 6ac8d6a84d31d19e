/* The query vectors of a search. `dimension` is the length of the column's vectors, or 0 if that is
 * not known. It only tells one vector on several lines from several vectors. */
#ifndef CLI_PARSE_QUERY_H
#define CLI_PARSE_QUERY_H

#include "text.h"

typedef struct query {
    double *values; /* the caller frees them */
    size_t dimension;
    size_t count; /* 0: a single vector, as against a list of one */
} query;

query parse_query(span source, const char *label, size_t dimension);
/* Text, or a NumPy array. */
query read_query_file(const char *path, size_t dimension);

#endif
