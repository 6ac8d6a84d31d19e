/* What a read gave, in a form that does not depend on where its batches end. */
#ifndef PN_STRESS_ANSWER_H
#define PN_STRESS_ANSWER_H

#include <stdbool.h>

#include "pennon/pennon.h"

typedef struct answer {
    uint64_t rows;
    uint64_t digest;
} answer;

/* Reads every value of the batch, and allocates nothing. */
void answer_add_batch(answer *to, const struct ArrowSchema *schema, const struct ArrowArray *batch);
void answer_add_bytes(answer *to, const void *bytes, size_t size);

static inline bool answers_equal(answer a, answer b) {
    return a.rows == b.rows && a.digest == b.digest;
}

#endif
