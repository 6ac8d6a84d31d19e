#include "encoding/encoding.h"

#include "base/wire/protobuf.h"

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
    pn_proto_field outer[2], flat[3];
    if (!pn_proto_fields(message, outer, 2) || !pn_proto_fields(outer[1].bytes, flat, 3)) return 0;
    return flat[2].number ? 0 : flat[1].value;
}

static pennon_status parse_fsst(const pn_proto_field *at, pn_arena *arena, unsigned depth,
                                pn_encoding *out, pennon_error *error) {
    pn_fsst *fsst = PN_NEW(arena, pn_fsst, 1);
    if (!fsst) return pn_out_of_memory(error);
    out->fsst = fsst;
    PN_TRY(pn_fsst_parse(at[1].bytes, fsst, error));
    PN_TRY(parse(at[2].bytes, arena, depth, &out->inner, error));
    return out->inner->kind == PN_ENCODING_VARIABLE
               ? PENNON_OK
               : refuse(out->inner->kind, " under FSST", error);
}

static pennon_status parse_general(const pn_proto_field *at, pn_arena *arena, unsigned depth,
                                   pn_encoding *out, pennon_error *error) {
    pn_proto_field compression[2];
    if (!pn_proto_fields(at[1].bytes, compression, 2))
        return pn_corrupt(error, "a compression scheme is malformed");
    uint64_t scheme = compression[1].value;
    if (scheme != PN_CODEC_LZ4 && scheme != PN_CODEC_ZSTD)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "compression scheme %" PRIu64 " is not read; LZ4 and zstd are",
                              scheme);
    out->codec = (pn_codec)scheme;
    return parse(at[3].bytes, arena, depth, &out->inner, error);
}

/* Field 1 repeats: a width in bits, or in the variable form a message of an encoding (1) and the
 * bits of a value (2) or of a length (3). */
static pennon_status parse_packed_fields(pn_bytes message, pn_arena *arena, unsigned depth,
                                         pn_encoding *out, pennon_error *error) {
    bool variable = out->kind == PN_ENCODING_VARIABLE_PACKED_STRUCT;
    size_t most = variable ? pn_proto_count(message, 1) : pn_proto_count_varints(message, 1);
    pn_packed_field *fields = PN_NEW(arena, pn_packed_field, most);
    if (!fields) return pn_out_of_memory(error);
    out->fields = fields;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field, at[4]; pn_proto_next(&in, &field);) {
        if (field.number != 1) continue;
        for (pn_cursor widths = pn_cursor_over(field.varints); !variable && widths.left;)
            fields[out->field_count++].bits = pn_cursor_varint(&widths);
        if (!variable) continue;
        pn_packed_field *packed = &fields[out->field_count++];
        bool well_formed = pn_proto_fields(field.bytes, at, 4);
        packed->has_length = at[3].number != 0;
        packed->bits = at[packed->has_length ? 3 : 2].value;
        if (!well_formed || (packed->has_length ? !is_word(packed->bits) : packed->bits % 8 != 0))
            return pn_corrupt(error, "a field of a packed struct is malformed");
        PN_TRY(parse(at[1].bytes, arena, depth, &packed->encoding, error));
    }
    return PENNON_OK;
}

/* The encodings of machine words. */
static pennon_status parse_words(const pn_proto_field *at, pn_encoding *out, pennon_error *error) {
    bool plain = true;
    switch (out->kind) {
    case PN_ENCODING_OUT_OF_LINE_BITPACKING:
        out->bits = at[1].value;
        out->packed_bits = flat_bits(at[3].bytes);
        plain = pn_proto_count(at[3].bytes, PN_ENCODING_FLAT) == 1;
        break;
    case PN_ENCODING_INLINE_BITPACKING:
        out->bits = at[1].value;
        plain = !at[2].number;
        break;
    case PN_ENCODING_RLE:
        out->bits = flat_bits(at[1].bytes);
        plain = flat_bits(at[2].bytes) == 8;
        break;
    case PN_ENCODING_VARIABLE:
        out->bits = flat_bits(at[1].bytes);
        plain = out->bits >= 32 && !at[2].number;
        break;
    default: out->bits = flat_bits(at[1].bytes);
    }
    return plain && is_word(out->bits) ? PENNON_OK : refuse(out->kind, " in this form", error);
}

static pennon_status parse_kind(pn_bytes message, pn_arena *arena, unsigned depth, pn_encoding *out,
                                pennon_error *error) {
    pn_proto_field at[4];
    if (!pn_proto_fields(message, at, 4)) return pn_corrupt(error, "an encoding is malformed");
    switch (out->kind) {
    case PN_ENCODING_FLAT:
        out->bits = at[1].value;
        return at[2].number ? refuse(out->kind, " with compression", error) : PENNON_OK;
    case PN_ENCODING_CONSTANT:
        return at[1].number ? refuse(out->kind, " with a value", error) : PENNON_OK;
    case PN_ENCODING_FSST: return parse_fsst(at, arena, depth, out, error);
    case PN_ENCODING_GENERAL: return parse_general(at, arena, depth, out, error);
    case PN_ENCODING_FIXED_SIZE_LIST:
        out->items = at[1].value;
        out->has_validity = at[3].value != 0;
        return parse(at[2].bytes, arena, depth, &out->inner, error);
    case PN_ENCODING_PACKED_STRUCT:
        PN_TRY(parse(at[2].bytes, arena, depth, &out->inner, error));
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
