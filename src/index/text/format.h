/* The files of an INVERTED segment. It has any number of partitions, each with its own numbers for
 * documents and for tokens.
 *
 *   metadata.lance        the analyzer, the partitions and the codecs, in the schema's metadata
 *   part_N_docs.lance     a row for each document: its row of the table, and its length in tokens
 *   part_N_tokens.lance   one row with an FST from token to number; or a row for each token
 *   part_N_invert.lance   a row for each token: its posting list, as a list of blocks
 *
 * A block holds ascending documents, and how often the token is in each:
 *
 *   full    f32 score | u32 first | u8 width, packed gaps from 0 | u8 width, packed counts
 *   tail    f32 score | all documents | all counts     u32 each; or varints, documents as gaps
 *
 * The score holds only under the statistics that the writer had. Wide blocks have none, and their
 * packed counts are patched: u8 width, u8 n, packed low bits, n x (u8 index, varint high bits).
 *
 * Packed values take turns among 4 lanes, or 8 in a wide block. A lane fills 32-bit words from the
 * low bit up, and the lanes' words take turns too.
 *
 * Positions are gaps that start again with each document. Those of a block are groups of 128 (u8
 * width, packed) and then varints, and a token's blocks follow each other in one value. Format 1
 * has a list for each document instead: u32 count | groups (u32 first, u8 width, packed gaps) | the
 * rest as u32. */
#ifndef PN_INDEX_TEXT_FORMAT_H
#define PN_INDEX_TEXT_FORMAT_H

#include "base/common.h"

#define PN_TEXT_METADATA_FILE "metadata.lance"
#define PN_TEXT_LEGACY_TOKENS_FILE "tokens.lance"
/* Formats of a partition's number. */
#define PN_TEXT_DOCS_FILE "part_%" PRIu64 "_docs.lance"
#define PN_TEXT_TOKENS_FILE "part_%" PRIu64 "_tokens.lance"
#define PN_TEXT_INVERT_FILE "part_%" PRIu64 "_invert.lance"

/* Keys of the metadata, each followed by its values. */
#define PN_TEXT_PARAMS_KEY "params"
#define PN_TEXT_PARTITIONS_KEY "partitions"
#define PN_TEXT_FORMAT_VERSION_KEY "format_version"
#define PN_TEXT_BLOCK_SIZE_KEY "posting_block_size"
#define PN_TEXT_TOKEN_SET_KEY "token_set_format"
#define PN_TEXT_TOKEN_SET_FST "fst"
#define PN_TEXT_TAIL_CODEC_KEY "posting_tail_codec"
#define PN_TEXT_TAIL_VARINTS "varint_delta_v1"
#define PN_TEXT_TAIL_FIXED "fixed32_v1"
#define PN_TEXT_POSITIONS_LAYOUT_KEY "positions_layout"
#define PN_TEXT_POSITIONS_SHARED "shared_stream_v2"
#define PN_TEXT_POSITIONS_CODEC_KEY "positions_codec"
#define PN_TEXT_POSITIONS_PACKED "packed_delta_v1"
#define PN_TEXT_POSITIONS_VARINTS "varint_doc_delta_v2"
#define PN_TEXT_TOTAL_TOKENS_KEY "total_tokens" /* of a docs file */

/* Columns, in the order of the files above. */
#define PN_TEXT_DELETED_FRAGMENTS "deleted_fragments"
#define PN_TEXT_ROW_ID "_rowid"
#define PN_TEXT_NUM_TOKENS "_num_tokens"
#define PN_TEXT_FST_BYTES "_token_fst_bytes"
#define PN_TEXT_NEXT_ID "_token_next_id"
#define PN_TEXT_TOTAL_LENGTH "_token_total_length"
#define PN_TEXT_TOKEN "_token"
#define PN_TEXT_TOKEN_ID "_token_id"
#define PN_TEXT_POSTING "_posting"
#define PN_TEXT_MAX_SCORE "_max_score"
#define PN_TEXT_LENGTH "_length"
#define PN_TEXT_IMPACTS "_impacts"
#define PN_TEXT_POSITION_STREAM "_compressed_position"
#define PN_TEXT_POSITION_OFFSETS "_position_block_offset"
#define PN_TEXT_POSITION_LISTS "_position"

enum { PN_TEXT_BLOCK = 128, PN_TEXT_WIDE_BLOCK = 256, PN_TEXT_VALUES_PER_LANE = 32 };

/* A document's length in a byte, which keeps its four highest bits. */
static inline uint8_t pn_length_code(uint32_t length) {
    if (length < 8) return (uint8_t)length;
    const unsigned shift = 28 - (unsigned)__builtin_clz(length);
    return (uint8_t)((length >> shift & 7) + 8 * (shift + 1));
}

/* The least length that has the same code. */
static inline uint32_t pn_length_rounded(uint32_t length) {
    if (length < 8) return length;
    const unsigned shift = 28 - (unsigned)__builtin_clz(length);
    return length >> shift << shift;
}

/* An FST:   u64 version | u64 type | nodes | u64 keys | u64 root | u32 checksum
 *
 * A node's address is that of its last byte, the state, and it is read downwards from there:
 *
 *   11cccccc  [label]                          one edge, to the node just below
 *   10cccccc  [label] sizes delta output       one edge
 *   0fnnnnnn  [count] sizes [table] labels deltas outputs [final output]
 *
 * c counts from 1 in PN_FST_LABELS, and if it is 0 the label is stored. f marks the end of a key.
 * If n is 0 the count is stored, with 1 for 256. `sizes` has the width of a delta in its high half,
 * and that of an output in its low one. An edge leads to the node's lowest address less its delta;
 * or with a delta of 0 to address 0, which ends a key and has no edges. A key's value is the sum of
 * the outputs on its path. */
#define PN_FST_LABELS "te/oasripcnw.hlm-du012g=:bf3y5&_4v9678k%?xCDASFIBEjPTzRNM+LOqHG"
enum {
    PN_FST_VERSION = 3,
    PN_FST_HEADER_SIZE = 16,
    PN_FST_FOOTER_SIZE = 20,
    PN_FST_ONE_EDGE = 0x80,
    PN_FST_TO_NEXT = 0x40, /* with PN_FST_ONE_EDGE */
    PN_FST_FINAL = 0x40,   /* without it */
    PN_FST_STATE_MASK = 0x3f,
    PN_FST_MOST_WITHOUT_TABLE = 32,
    PN_FST_TABLE_SIZE = 256
};

#endif
