/* Encodings as trees: making the plain ones, and writing their messages. */
#include "encoding/encode.h"
#include "encoding/fsst_write.h"
#include "encoding/messages.h"

static void put_flat(pn_proto_writer *out, uint32_t number, uint64_t bits) {
    pn_encoding_put(out, number, &(pn_encoding){.kind = PN_ENCODING_FLAT, .bits = bits});
}

static void put_fsst(pn_proto_writer *out, const pn_encoding *encoding) {
    uint8_t table[PN_FSST_TABLE_SIZE];
    pn_fsst_store(encoding->fsst, table);
    pn_proto_put_bytes(out, PN_FSST_TABLE, (pn_bytes){table, sizeof table});
    pn_encoding_put(out, PN_FSST_VALUES, encoding->inner);
}

static void put_general(pn_proto_writer *out, const pn_encoding *encoding) {
    const size_t compression = pn_proto_begin(out, PN_GENERAL_COMPRESSION);
    pn_proto_put_uint(out, PN_COMPRESSION_SCHEME, encoding->codec);
    pn_proto_end(out, compression);
    pn_encoding_put(out, PN_GENERAL_VALUES, encoding->inner);
}

static void put_packed(pn_proto_writer *out, const pn_encoding *encoding) {
    const size_t widths = pn_proto_begin(out, PN_PACKED_FIELDS);
    for (size_t i = 0; i < encoding->field_count; i++)
        pn_proto_put_varint(out, encoding->fields[i].bits);
    pn_proto_end(out, widths);
    pn_encoding_put(out, PN_PACKED_VALUES, encoding->inner);
}

static void put_variable_packed(pn_proto_writer *out, const pn_encoding *encoding) {
    for (size_t i = 0; i < encoding->field_count; i++) {
        const pn_packed_field *field = &encoding->fields[i];
        const size_t begun = pn_proto_begin(out, PN_PACKED_FIELDS);
        pn_encoding_put(out, PN_PACKED_FIELD_VALUES, field->encoding);
        pn_proto_put_uint(out,
                          field->has_length ? PN_PACKED_FIELD_LENGTH_BITS : PN_PACKED_FIELD_BITS,
                          field->bits);
        pn_proto_end(out, begun);
    }
}

static void put_members(pn_proto_writer *out, const pn_encoding *encoding) {
    switch (encoding->kind) {
    case PN_ENCODING_CONSTANT: break;
    case PN_ENCODING_FLAT: pn_proto_put_nonzero(out, PN_FLAT_BITS, encoding->bits); break;
    case PN_ENCODING_VARIABLE: put_flat(out, PN_VARIABLE_OFFSETS, encoding->bits); break;
    case PN_ENCODING_OUT_OF_LINE_BITPACKING:
        pn_proto_put_uint(out, PN_OUT_OF_LINE_BITS, encoding->bits);
        put_flat(out, PN_OUT_OF_LINE_PACKED, encoding->packed_bits);
        break;
    case PN_ENCODING_INLINE_BITPACKING:
        pn_proto_put_uint(out, PN_INLINE_BITS, encoding->bits);
        break;
    case PN_ENCODING_FSST: put_fsst(out, encoding); break;
    case PN_ENCODING_RLE:
        put_flat(out, PN_RLE_VALUES, encoding->bits);
        put_flat(out, PN_RLE_LENGTHS, 8);
        break;
    case PN_ENCODING_BYTE_STREAM_SPLIT: put_flat(out, PN_SPLIT_VALUES, encoding->bits); break;
    case PN_ENCODING_GENERAL: put_general(out, encoding); break;
    case PN_ENCODING_FIXED_SIZE_LIST:
        pn_proto_put_uint(out, PN_FIXED_LIST_ITEMS, encoding->items);
        pn_encoding_put(out, PN_FIXED_LIST_VALUES, encoding->inner);
        pn_proto_put_nonzero(out, PN_FIXED_LIST_HAS_VALIDITY, encoding->has_validity);
        break;
    case PN_ENCODING_PACKED_STRUCT: put_packed(out, encoding); break;
    case PN_ENCODING_VARIABLE_PACKED_STRUCT: put_variable_packed(out, encoding); break;
    }
}

void pn_encoding_put(pn_proto_writer *out, uint32_t number, const pn_encoding *encoding) {
    const size_t message = pn_proto_begin(out, number),
                 choice = pn_proto_begin(out, encoding->kind);
    put_members(out, encoding);
    pn_proto_end(out, choice);
    pn_proto_end(out, message);
}

static bool make_packed(pn_arena *arena, const pn_array *array, pn_encoding *out) {
    pn_packed_field *fields = PN_NEW(arena, pn_packed_field, array->child_count);
    pn_encoding *row = PN_NEW(arena, pn_encoding, 1);
    if (!fields || !row) return false;
    *row = (pn_encoding){.kind = PN_ENCODING_FLAT};
    *out = (pn_encoding){.kind = PN_ENCODING_PACKED_STRUCT,
                         .inner = row,
                         .field_count = array->child_count,
                         .fields = fields};
    for (size_t i = 0; i < array->child_count; i++) {
        const pn_encoding *field = pn_encoding_plain(arena, &array->children[i]);
        if (!field) return false;
        const bool has_length = field->kind == PN_ENCODING_VARIABLE;
        fields[i] = (pn_packed_field){field, has_length ? field->bits : pn_encoded_width(field) * 8,
                                      has_length};
        row->bits += fields[i].bits;
        if (field->kind != PN_ENCODING_FLAT) out->kind = PN_ENCODING_VARIABLE_PACKED_STRUCT;
    }
    return true;
}

const pn_encoding *pn_encoding_plain(pn_arena *arena, const pn_array *array) {
    pn_encoding *out = PN_NEW(arena, pn_encoding, 1);
    if (!out) return NULL;
    switch (array->layout) {
    case PN_LAYOUT_STRUCT: return make_packed(arena, array, out) ? out : NULL;
    case PN_LAYOUT_FIXED_LIST:
        *out = (pn_encoding){.kind = PN_ENCODING_FIXED_SIZE_LIST,
                             .items = array->width,
                             .has_validity = pn_array_null_count(array->children) != 0,
                             .inner = pn_encoding_plain(arena, array->children)};
        return out->inner ? out : NULL;
    case PN_LAYOUT_BYTES:
        *out = (pn_encoding){.kind = PN_ENCODING_VARIABLE, .bits = array->width * 8ULL};
        break;
    case PN_LAYOUT_NULL: out->kind = PN_ENCODING_CONSTANT; break;
    case PN_LAYOUT_BITS: *out = (pn_encoding){.kind = PN_ENCODING_FLAT, .bits = 1}; break;
    default: *out = (pn_encoding){.kind = PN_ENCODING_FLAT, .bits = array->width * 8ULL};
    }
    return out;
}
