/* Encoding by a pn_encoding, in each of the three places where the format uses one: the inverse of
 * decode.h. The encoding fits the array, whose own validity is left to the levels. Under FSST the
 * array holds the compressed strings. */
#ifndef PN_ENCODING_ENCODE_H
#define PN_ENCODING_ENCODE_H

#include "base/wire/protobuf_write.h"
#include "encoding/decode.h"

/* One thread's scratch memory. */
typedef struct pn_encoder {
    pn_deflater deflater;
    pn_buffer plain; /* what is about to be compressed */
    pn_buffer scratch;
} pn_encoder;

void pn_encoder_init(pn_encoder *encoder, pn_memory *memory);
void pn_encoder_release(pn_encoder *encoder);

/* Puts a CompressiveEncoding message as the field `number`. */
void pn_encoding_put(pn_proto_writer *out, uint32_t number, const pn_encoding *encoding);

/* The encoding that stores an array's values as they are, or NULL when memory runs out. */
const pn_encoding *pn_encoding_plain(pn_arena *arena, const pn_array *array);

size_t pn_chunk_buffer_count(const pn_encoding *encoding);

/* The parts of a chunk are padded to 8 bytes. */
static inline PN_STATUS pn_chunk_pad(pn_buffer *out, pennon_error *error) {
    return pn_buffer_append_zeros(out, -out->size % 8, error);
}

/* Appends the buffers of a chunk that holds a range of rows, at least one, and writes their sizes
 * without the padding. */
PN_STATUS pn_encode_chunk(pn_encoder *encoder, const pn_encoding *encoding, const pn_array *from,
                          pn_rows rows, pn_buffer *out, size_t *sizes, pennon_error *error);

/* Appends such a range as one block: a chunk's levels, or a dictionary. */
PN_STATUS pn_encode_block(pn_encoder *encoder, const pn_encoding *encoding, const pn_array *from,
                          pn_rows rows, pn_buffer *out, pennon_error *error);

/* Appends one value alone, as in a full-zip page. */
PN_STATUS pn_encode_value(pn_encoder *encoder, const pn_encoding *encoding, const pn_array *from,
                          size_t row, pn_buffer *out, pennon_error *error);

/* The bytes that it takes, or 0 if they vary. */
size_t pn_encoded_width(const pn_encoding *encoding);

#endif
