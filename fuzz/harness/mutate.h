/* Mutations that keep the framing of an input intact. A byte added to a Lance file moves every
 * offset, and one added to a message breaks the lengths around it, so libFuzzer's own mutations
 * would seldom get past the first check. */
#ifndef FUZZ_MUTATE_H
#define FUZZ_MUTATE_H

#include "base/buffer.h"
#include "harness/bundle.h"
#include "harness/check.h"
#include "harness/random.h"

/* libFuzzer's interface. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* For LLVMFuzzerCustomMutator(): changes one file of a bundle, of one of these kinds. */
size_t mutate_bundle(uint8_t *data, size_t size, size_t room, unsigned seed, unsigned kinds);

/* Each of these appends a changed copy. */
void mutate_bytes(pn_bytes bytes, pn_buffer *out);
void mutate_message(pn_bytes message, dice *d, pn_buffer *out);
void mutate_json(pn_bytes text, dice *d, pn_buffer *out);

static inline void put(pn_buffer *out, const void *bytes, size_t size) {
    REQUIRE(pn_buffer_append(out, bytes, size, NULL) == PENNON_OK);
}

#endif
