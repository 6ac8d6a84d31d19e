#include "encoding/encoding.h"

#include "base/wire/protobuf.h"
#include "encoding/messages.h"

enum { MOST_DEPTH = 32 };

static pennon_status parse(pn_bytes message, pn_arena *arena, unsigned depth,
                           const pn_encoding **out, pennon_error *error);

const char *pn_encoding_name(uint64_t kind) {
    static const char *const names[] = {
        "unknown",
        "flat",
        "variable",
        "constant",
        "out-of-line bit-packing",
        "inline bit-packing",
        "FSST",
        "dictionary",
        "run-length",
        "byte-stream-split",
        "general compression",
        "fixed-size list",
        "packed struct",
        "variable packed struct",
        "range",
        "delta",
    };
    return names[kind < PN_COUNT(names) ? kind : 0];
}

static pennon_status refuse(uint64_t kind, const char *how, pennon_error *error) {
    return pn_unsupported(error, PENNON_REASON_ENCODING,
                          "the %s encoding (number %" PRIu64 ")%s is not read",
                          pn_encoding_name(kind), kind, how);
}

static bool is_word(uint64_t bits) { return bits == 8 || bits == 16 || bits == 32 || bits == 64; }

/* Where the grammar allows any encoding, but writers put only a flat one: its bits, or else 0. */
static uint64_t flat_bits(pn_bytes message) {
    pn_proto_field outer[PN_ENCODING_FLAT + 1], flat[PN_FLAT_COMPRESSION + 1];
    if (!pn_proto_fields(message, outer, PN_COUNT(outer)) ||
        !pn_proto_fields(outer[PN_ENCODING_FLAT].bytes, flat, PN_COUNT(flat)))
        return 0;
    return flat[PN_FLAT_COMPRESSION].number ? 0 : flat[PN_FLAT_BITS].value;
}

static pennon_status parse_fsst(const pn_proto_field *at, pn_arena *arena, unsigned depth,
                                pn_encoding *out, pennon_error *error) {
    pn_fsst *fsst = PN_NEW(arena, pn_fsst, 1);
    if (!fsst) return pn_out_of_memory(error);
    out->fsst = fsst;
    PN_TRY(pn_fsst_parse(at[PN_FSST_TABLE].bytes, fsst, error));
    PN_TRY(parse(at[PN_FSST_VALUES].bytes, arena, depth, &out->inner, error));
    return out->inner->kind == PN_ENCODING_VARIABLE
               ? PENNON_OK
               : refuse(out->inner->kind, " under FSST", error);
}

static pennon_status parse_general(const pn_proto_field *at, pn_arena *arena, unsigned depth,
                                   pn_encoding *out, pennon_error *error) {
    pn_proto_field compression[PN_COMPRESSION_SCHEME + 1];
    if (!pn_proto_fields(at[PN_GENERAL_COMPRESSION].bytes, compression, PN_COUNT(compression)))
        return pn_corrupt(error, "a compression scheme is malformed");
    uint64_t scheme = compression[PN_COMPRESSION_SCHEME].value;
    if (scheme != PN_CODEC_LZ4 && scheme != PN_CODEC_ZSTD)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "compression scheme %" PRIu64 " is not read; LZ4 and zstd are",
                              scheme);
    out->codec = (pn_codec)scheme;
    return parse(at[PN_GENERAL_VALUES].bytes, arena, depth, &out->inner, error);
}

static pennon_status parse_packed_fields(pn_bytes message, pn_arena *arena, unsigned depth,
                                         pn_encoding *out, pennon_error *error) {
    bool variable = out->kind == PN_ENCODING_VARIABLE_PACKED_STRUCT;
    size_t most = variable ? pn_proto_count(message, PN_PACKED_FIELDS)
                           : pn_proto_count_varints(message, PN_PACKED_FIELDS);
    pn_packed_field *fields = PN_NEW(arena, pn_packed_field, most);
    if (!fields) return pn_out_of_memory(error);
    out->fields = fields;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field, at[PN_ENCODING_FIELDS]; pn_proto_next(&in, &field);) {
        if (field.number != PN_PACKED_FIELDS) continue;
        for (pn_cursor widths = pn_cursor_over(field.varints); !variable && widths.left;)
            fields[out->field_count++].bits = pn_cursor_varint(&widths);
        if (!variable) continue;
        pn_packed_field *packed = &fields[out->field_count++];
        bool well_formed = pn_proto_fields(field.bytes, at, PN_COUNT(at));
        packed->has_length = at[PN_PACKED_FIELD_LENGTH_BITS].number != 0;
        packed->bits =
            at[packed->has_length ? PN_PACKED_FIELD_LENGTH_BITS : PN_PACKED_FIELD_BITS].value;
        if (!well_formed || (packed->has_length ? !is_word(packed->bits) : packed->bits % 8 != 0))
            return pn_corrupt(error, "a field of a packed struct is malformed");
        PN_TRY(parse(at[PN_PACKED_FIELD_VALUES].bytes, arena, depth, &packed->encoding, error));
    }
    return PENNON_OK;
}

/* The encodings of machine words. */
static pennon_status parse_words(const pn_proto_field *at, pn_encoding *out, pennon_error *error) {
    bool plain = true;
    switch (out->kind) {
    case PN_ENCODING_OUT_OF_LINE_BITPACKING:
        out->bits = at[PN_OUT_OF_LINE_BITS].value;
        out->packed_bits = flat_bits(at[PN_OUT_OF_LINE_PACKED].bytes);
        plain = pn_proto_count(at[PN_OUT_OF_LINE_PACKED].bytes, PN_ENCODING_FLAT) == 1;
        break;
    case PN_ENCODING_INLINE_BITPACKING:
        out->bits = at[PN_INLINE_BITS].value;
        plain = !at[PN_INLINE_COMPRESSION].number;
        break;
    case PN_ENCODING_RLE:
        out->bits = flat_bits(at[PN_RLE_VALUES].bytes);
        plain = flat_bits(at[PN_RLE_LENGTHS].bytes) == 8;
        break;
    case PN_ENCODING_VARIABLE:
        out->bits = flat_bits(at[PN_VARIABLE_OFFSETS].bytes);
        plain = out->bits >= 32 && !at[PN_VARIABLE_COMPRESSION].number;
        break;
    default: out->bits = flat_bits(at[PN_SPLIT_VALUES].bytes);
    }
    return plain && is_word(out->bits) ? PENNON_OK : refuse(out->kind, " in this form", error);
}

static pennon_status parse_kind(pn_bytes message, pn_arena *arena, unsigned depth, pn_encoding *out,
                                pennon_error *error) {
    pn_proto_field at[PN_ENCODING_FIELDS];
    if (!pn_proto_fields(message, at, PN_COUNT(at)))
        return pn_corrupt(error, "an encoding is malformed");
    switch (out->kind) {
    case PN_ENCODING_FLAT:
        out->bits = at[PN_FLAT_BITS].value;
        return at[PN_FLAT_COMPRESSION].number ? refuse(out->kind, " with compression", error)
                                              : PENNON_OK;
    case PN_ENCODING_CONSTANT:
        return at[PN_CONSTANT_VALUE].number ? refuse(out->kind, " with a value", error) : PENNON_OK;
    case PN_ENCODING_FSST: return parse_fsst(at, arena, depth, out, error);
    case PN_ENCODING_GENERAL: return parse_general(at, arena, depth, out, error);
    case PN_ENCODING_FIXED_SIZE_LIST:
        out->items = at[PN_FIXED_LIST_ITEMS].value;
        out->has_validity = at[PN_FIXED_LIST_HAS_VALIDITY].value != 0;
        return parse(at[PN_FIXED_LIST_VALUES].bytes, arena, depth, &out->inner, error);
    case PN_ENCODING_PACKED_STRUCT:
        PN_TRY(parse(at[PN_PACKED_VALUES].bytes, arena, depth, &out->inner, error));
        return parse_packed_fields(message, arena, depth, out, error);
    case PN_ENCODING_VARIABLE_PACKED_STRUCT:
        return parse_packed_fields(message, arena, depth, out, error);
    default: return parse_words(at, out, error);
    }
}

static pennon_status parse(pn_bytes message, pn_arena *arena, unsigned depth,
                           const pn_encoding **out, pennon_error *error) {
    enum { DICTIONARY = 7 }; /* in the grammar, but pages say it in their layout instead */
    if (depth == MOST_DEPTH)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "encodings nest over %d deep",
                              MOST_DEPTH);
    pn_cursor in = pn_cursor_over(message);
    pn_proto_field choice;
    if (!pn_proto_next(&in, &choice) || in.left)
        return pn_corrupt(error, "an encoding is malformed");
    if (choice.number == DICTIONARY || choice.number > PN_ENCODING_VARIABLE_PACKED_STRUCT)
        return refuse(choice.number, "", error);
    pn_encoding *encoding = PN_NEW(arena, pn_encoding, 1);
    if (!encoding) return pn_out_of_memory(error);
    encoding->kind = (pn_encoding_kind)choice.number;
    *out = encoding;
    return parse_kind(choice.bytes, arena, depth + 1, encoding, error);
}

pennon_status pn_encoding_parse(pn_bytes message, pn_arena *arena, const pn_encoding **out,
                                pennon_error *error) {
    return parse(message, arena, 0, out, error);
}
