#include "file/v2_0/encoding.h"

#include "base/wire/protobuf.h"

enum { MOST_FIELDS = 3, MOST_DEPTH = 2 * PN_MAX_TYPE_DEPTH };

/* Field numbers, by message. */
enum { BUFFER_INDEX = 1, BUFFER_OWNER = 2 }; /* 0: the page; otherwise the column or the file */
enum { COMPRESSION_SCHEME = 1 };
enum { FLAT_BITS = 1, FLAT_BUFFER = 2, FLAT_COMPRESSION = 3 };
enum { NULLABLE_NONE = 1, NULLABLE_SOME = 2, NULLABLE_ALL = 3 }; /* one of them */
enum { NO_NULLS_VALUES = 1 };
enum { SOME_NULLS_VALIDITY = 1, SOME_NULLS_VALUES = 2 };
enum { FIXED_LIST_SIZE = 1, FIXED_LIST_ITEMS = 2 };
enum { LIST_OFFSETS = 1, LIST_NULL_MARK = 2, LIST_ITEM_COUNT = 3 };
enum { BINARY_OFFSETS = 1, BINARY_BYTES = 2, BINARY_NULL_MARK = 3 };
enum { DICTIONARY_KEYS = 1, DICTIONARY_VALUES = 2, DICTIONARY_SIZE = 3 };
enum { FSST_BINARY = 1, FSST_SYMBOLS = 2 };
enum { PACKED_FIELDS = 1, PACKED_BUFFER = 2 };

typedef struct parser {
    const pn_page *page;
    pn_arena *arena;
    pennon_error *error;
    unsigned depth;
} parser;

const char *pn_v2_0_kind_name(uint64_t kind) {
    /* Those after "packed struct" were drafts for format 2.1. */
    static const char *const names[] = {"all-null",
                                        "flat",
                                        "nullable",
                                        "fixed-size list",
                                        "list",
                                        "struct",
                                        "binary",
                                        "dictionary",
                                        "FSST",
                                        "packed struct",
                                        "bit-packed",
                                        "fixed-size binary",
                                        "non-negative bit-packed",
                                        "constant",
                                        "inline bit-packing",
                                        "out-of-line bit-packing",
                                        "variable",
                                        "mini-block packed struct",
                                        "block",
                                        "run-length",
                                        "general mini-block",
                                        "byte-stream-split"};
    return kind < PN_COUNT(names) ? names[kind] : "unknown";
}

static pennon_status malformed(const parser *p) {
    return pn_corrupt(p->error, "a page's encoding is malformed");
}

/* The messages here are small: field n of one goes to fields[n]. */
static pennon_status split(const parser *p, pn_bytes message, pn_proto_field *fields) {
    memset(fields, 0, (MOST_FIELDS + 1) * sizeof *fields);
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number <= MOST_FIELDS) fields[field.number] = field;
    }
    return in.overrun ? malformed(p) : PENNON_OK;
}

static pennon_status parse(parser p, pn_bytes message, const pn_v2_0_encoding **out);

static pennon_status parse_flat_of(const parser *p, pn_bytes message, uint64_t bits,
                                   const pn_v2_0_encoding **out) {
    PN_TRY(parse(*p, message, out));
    return (*out)->kind == PN_V2_0_FLAT && (*out)->bits == bits ? PENNON_OK : malformed(p);
}

static pennon_status parse_buffer(const parser *p, pn_bytes message, pn_v2_0_encoding *out) {
    pn_proto_field fields[MOST_FIELDS + 1];
    PN_TRY(split(p, message, fields));
    if (fields[BUFFER_OWNER].value)
        return pn_unsupported(p->error, PENNON_REASON_ENCODING,
                              "buffers that pages share are not read");
    if (fields[BUFFER_INDEX].value >= p->page->buffer_count) return malformed(p);
    out->buffer_index = fields[BUFFER_INDEX].value;
    out->buffer = p->page->buffers[out->buffer_index];
    return PENNON_OK;
}

static pennon_status parse_codec(const parser *p, pn_bytes message, pn_codec *out) {
    pn_proto_field fields[MOST_FIELDS + 1];
    PN_TRY(split(p, message, fields));
    pn_bytes scheme = fields[COMPRESSION_SCHEME].bytes;
    if (pn_bytes_equal(scheme, pn_bytes_of("zstd"))) {
        *out = PN_CODEC_ZSTD;
    } else if (pn_bytes_equal(scheme, pn_bytes_of("lz4"))) {
        *out = PN_CODEC_LZ4;
    } else if (scheme.size && !pn_bytes_equal(scheme, pn_bytes_of("none"))) {
        return pn_unsupported(p->error, PENNON_REASON_ENCODING,
                              "the compression scheme '%.*s' is not read",
                              (int)pn_min(scheme.size, 40), scheme.data);
    }
    return PENNON_OK;
}

static pennon_status parse_nullable(const parser *p, const pn_proto_field *choices,
                                    pn_v2_0_encoding *out) {
    if (choices[NULLABLE_ALL].number) {
        out->kind = PN_V2_0_ALL_NULL;
        return PENNON_OK;
    }
    pn_proto_field fields[MOST_FIELDS + 1];
    if (choices[NULLABLE_NONE].number) {
        PN_TRY(split(p, choices[NULLABLE_NONE].bytes, fields));
        PN_TRY(parse(*p, fields[NO_NULLS_VALUES].bytes, &out->values));
        *out = *out->values;
        return PENNON_OK;
    }
    PN_TRY(split(p, choices[NULLABLE_SOME].bytes, fields));
    PN_TRY(parse_flat_of(p, fields[SOME_NULLS_VALIDITY].bytes, 1, &out->index));
    PN_TRY(parse(*p, fields[SOME_NULLS_VALUES].bytes, &out->values));
    bool has_slots = out->values->kind == PN_V2_0_FLAT || out->values->kind == PN_V2_0_FIXED_LIST;
    return has_slots ? PENNON_OK : malformed(p);
}

/* The bytes that a field takes in a packed row. */
static pennon_status packed_width(const parser *p, const pn_v2_0_encoding *field, uint64_t *out) {
    uint64_t repeat = 1;
    for (; field->kind == PN_V2_0_FIXED_LIST; field = field->values)
        repeat = pn_times(repeat, field->count);
    if (field->kind != PN_V2_0_FLAT || field->bits % 8)
        return pn_unsupported(p->error, PENNON_REASON_ENCODING,
                              "packed structs of booleans or structs are not read in format 2.0");
    *out = pn_times(repeat, field->bits / 8);
    return *out <= INT32_MAX ? PENNON_OK : malformed(p);
}

/* Each field's encoding tells only its width. */
static pennon_status parse_packed_fields(const parser *p, pn_bytes message, pn_v2_0_encoding *out) {
    uint64_t *starts = PN_NEW(p->arena, uint64_t, pn_proto_count(message, PACKED_FIELDS) + 1);
    if (!starts) return pn_out_of_memory(p->error);
    out->field_starts = starts;
    pn_cursor in = pn_cursor_over(message);
    for (pn_proto_field field; pn_proto_next(&in, &field);) {
        if (field.number != PACKED_FIELDS) continue;
        const pn_v2_0_encoding *inner;
        uint64_t width;
        PN_TRY(parse(*p, field.bytes, &inner));
        PN_TRY(packed_width(p, inner, &width));
        starts[out->field_count + 1] = starts[out->field_count] + width;
        out->field_count++;
    }
    return PENNON_OK;
}

static pennon_status parse_fsst(const parser *p, const pn_proto_field *fields,
                                pn_v2_0_encoding *out) {
    pn_fsst *fsst = PN_NEW(p->arena, pn_fsst, 1);
    if (!fsst) return pn_out_of_memory(p->error);
    out->fsst = fsst;
    PN_TRY(pn_fsst_parse(fields[FSST_SYMBOLS].bytes, fsst, p->error));
    PN_TRY(parse(*p, fields[FSST_BINARY].bytes, &out->values));
    return out->values->kind == PN_V2_0_BINARY ? PENNON_OK : malformed(p);
}

static pennon_status parse_body(const parser *p, pn_bytes message, pn_v2_0_encoding *out) {
    pn_proto_field fields[MOST_FIELDS + 1];
    PN_TRY(split(p, message, fields));
    switch (out->kind) {
    case PN_V2_0_FLAT:
        out->bits = fields[FLAT_BITS].value;
        PN_TRY(parse_buffer(p, fields[FLAT_BUFFER].bytes, out));
        /* Bitmaps are stored as they are, even where an early writer names a scheme. */
        return out->bits == 1 ? PENNON_OK
                              : parse_codec(p, fields[FLAT_COMPRESSION].bytes, &out->codec);
    case PN_V2_0_NULLABLE: return parse_nullable(p, fields, out);
    case PN_V2_0_FIXED_LIST:
        out->count = fields[FIXED_LIST_SIZE].value;
        return parse(*p, fields[FIXED_LIST_ITEMS].bytes, &out->values);
    case PN_V2_0_LIST:
        out->null_mark = fields[LIST_NULL_MARK].value;
        out->count = fields[LIST_ITEM_COUNT].value;
        return parse_flat_of(p, fields[LIST_OFFSETS].bytes, 64, &out->index);
    case PN_V2_0_STRUCT: return PENNON_OK;
    case PN_V2_0_BINARY:
        out->null_mark = fields[BINARY_NULL_MARK].value;
        PN_TRY(parse_flat_of(p, fields[BINARY_OFFSETS].bytes, 64, &out->index));
        return parse_flat_of(p, fields[BINARY_BYTES].bytes, 8, &out->values);
    case PN_V2_0_DICTIONARY:
        out->count = (uint32_t)fields[DICTIONARY_SIZE].value;
        PN_TRY(parse(*p, fields[DICTIONARY_KEYS].bytes, &out->index));
        return parse(*p, fields[DICTIONARY_VALUES].bytes, &out->values);
    case PN_V2_0_FSST: return parse_fsst(p, fields, out);
    case PN_V2_0_PACKED:
        PN_TRY(parse_buffer(p, fields[PACKED_BUFFER].bytes, out));
        return parse_packed_fields(p, message, out);
    case PN_V2_0_ALL_NULL: break;
    }
    return malformed(p);
}

static pennon_status parse(parser p, pn_bytes message, const pn_v2_0_encoding **out) {
    pn_cursor in = pn_cursor_over(message);
    pn_proto_field choice;
    if (++p.depth > MOST_DEPTH || !pn_proto_next(&in, &choice)) return malformed(&p);
    if (choice.number > PN_V2_0_PACKED)
        return pn_unsupported(p.error, PENNON_REASON_ENCODING,
                              "the %s encoding (%" PRIu64 ") is not part of stable format 2.0",
                              pn_v2_0_kind_name(choice.number), choice.number);
    pn_v2_0_encoding *encoding = PN_NEW(p.arena, pn_v2_0_encoding, 1);
    if (!encoding) return pn_out_of_memory(p.error);
    encoding->kind = (pn_v2_0_kind)choice.number;
    *out = encoding;
    return parse_body(&p, choice.bytes, encoding);
}

pennon_status pn_v2_0_parse(const pn_page *page, pn_arena *arena, const pn_v2_0_encoding **out,
                            pennon_error *error) {
    return parse((parser){page, arena, error, 0}, page->encoding, out);
}

bool pn_v2_0_is_list(const pn_page *page) {
    return pn_proto_count(page->encoding, PN_V2_0_LIST) != 0;
}
