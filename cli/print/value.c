#include "print/value.h"

#include "print/escape.h"

enum { MILLISECONDS_PER_DAY = 86400000, VECTOR_ITEMS_SHOWN = 3 };

static bool bit_at(const void *bits, size_t i) {
    return ((const uint8_t *)bits)[i / 8] >> i % 8 & 1;
}

/* Entry `i` of the second buffer, which holds values, offsets or keys. */
static uint64_t unsigned_at(const value *cell, size_t i) {
    const void *entries = cell->array->buffers[1];
    switch (cell->column->width) {
    case 1: return ((const uint8_t *)entries)[i];
    case 2: return ((const uint16_t *)entries)[i];
    case 4: return ((const uint32_t *)entries)[i];
    default: return ((const uint64_t *)entries)[i];
    }
}

static uint64_t as_unsigned(const value *cell) { return unsigned_at(cell, cell->row); }

static int64_t as_signed(const value *cell) {
    size_t spare_bits = 64 - 8 * cell->column->width;
    return (int64_t)(as_unsigned(cell) << spare_bits) >> spare_bits;
}

bool value_resolve(value *cell) {
    for (;;) {
        if (cell->column->kind == KIND_NULL) return false;
        const void *validity = cell->array->buffers[0];
        if (validity && !bit_at(validity, cell->row)) return false;
        if (cell->column->kind != KIND_DICTIONARY) return true;
        *cell = (value){cell->column->children, cell->array->dictionary, as_unsigned(cell)};
    }
}

typedef struct range {
    size_t first;
    size_t count;
} range;

/* The bytes or the items that belong to a value. */
static range value_range(const value *cell) {
    column_kind kind = cell->column->kind;
    if (kind == KIND_DECIMAL || kind == KIND_FIXED_BINARY || kind == KIND_FIXED_LIST)
        return (range){cell->row * cell->column->width, cell->column->width};
    size_t first = as_unsigned(cell);
    return (range){first, unsigned_at(cell, cell->row + 1) - first};
}

span value_bytes(const value *cell) {
    range bytes = value_range(cell);
    const char *data = cell->array->buffers[cell->array->n_buffers - 1];
    return (span){bytes.count ? data + bytes.first : "", bytes.count};
}

static value value_item(const value *list, size_t i) {
    return (value){list->column->children, list->array->children[0], i};
}

static void put_hex(text *out, span bytes) {
    put_string(out, "0x");
    char *to = text_room(out, 2 * bytes.size);
    for (size_t i = 0; i < bytes.size; i++) {
        to[2 * i] = "0123456789abcdef"[(uint8_t)bytes.data[i] >> 4];
        to[2 * i + 1] = "0123456789abcdef"[bytes.data[i] & 15];
    }
    out->size += 2 * bytes.size;
}

/* A date64 should be a whole day, but nothing makes it so. */
static void put_date64(text *out, int64_t milliseconds, time_style style) {
    if (milliseconds % MILLISECONDS_PER_DAY == 0) {
        put_date(out, milliseconds / MILLISECONDS_PER_DAY);
    } else {
        put_timestamp(out, milliseconds, 3, (time_zone){0}, style);
    }
}

void put_scalar(text *out, const value *cell, time_style style) {
    const column *type = cell->column;
    switch (type->kind) {
    case KIND_BOOL:
        put_string(out, bit_at(cell->array->buffers[1], cell->row) ? "true" : "false");
        break;
    case KIND_SIGNED: put_signed(out, as_signed(cell)); break;
    case KIND_UNSIGNED: put_unsigned(out, as_unsigned(cell)); break;
    case KIND_FLOAT: put_float(out, as_unsigned(cell), type->format); break;
    case KIND_DECIMAL: put_decimal(out, value_bytes(cell), type->digits); break;
    case KIND_DATE:
        if (type->width == 4) put_date(out, as_signed(cell));
        if (type->width == 8) put_date64(out, as_signed(cell), style);
        break;
    case KIND_TIME: put_time(out, as_signed(cell), type->digits, style); break;
    case KIND_TIMESTAMP:
        put_timestamp(out, as_signed(cell), type->digits, type->zone, style);
        break;
    case KIND_DURATION: put_duration(out, as_signed(cell), type->digits); break;
    default: put_hex(out, value_bytes(cell));
    }
}

static void put_json_scalar(text *out, const value *cell) {
    const column *type = cell->column;
    bool is_bare = type->kind == KIND_FLOAT ? float_is_finite(as_unsigned(cell), type->format)
                                            : type->kind == KIND_BOOL || is_number(type->kind);
    if (!is_bare) put_char(out, '"');
    put_scalar(out, cell, TIME_FULL);
    if (!is_bare) put_char(out, '"');
}

static void put_json_struct(text *out, const value *cell) {
    put_char(out, '{');
    for (size_t i = 0; i < cell->column->child_count; i++) {
        value field = value_field(cell, i);
        if (i > 0) put_char(out, ',');
        put_span(out, text_span(&field.column->json_key));
        put_json(out, field);
    }
    put_char(out, '}');
}

static void put_json_items(text *out, const value *cell) {
    bool is_map = cell->column->kind == KIND_TEXT_MAP;
    range items = value_range(cell);
    put_char(out, is_map ? '{' : '[');
    for (size_t i = 0; i < items.count; i++) {
        value item = value_item(cell, items.first + i);
        if (i > 0) put_char(out, ',');
        if (is_map) {
            value key = value_field(&item, 0);
            put_json_string(out, value_bytes(&key));
            put_char(out, ':');
            item = value_field(&item, 1);
        }
        put_json(out, item);
    }
    put_char(out, is_map ? '}' : ']');
}

void put_json(text *out, value cell) {
    if (!value_resolve(&cell)) {
        put_string(out, "null");
    } else if (cell.column->kind == KIND_TEXT) {
        put_json_string(out, value_bytes(&cell));
    } else if (cell.column->kind == KIND_STRUCT) {
        put_json_struct(out, &cell);
    } else if (is_nested(cell.column->kind)) {
        put_json_items(out, &cell);
    } else {
        put_json_scalar(out, &cell);
    }
}

/* A brief value in the making. It is full once out->size has passed `end`. */
typedef struct brief {
    text *out;
    size_t end;
} brief;

static bool is_full(const brief *to) { return to->out->size > to->end; }

/* Enough of `bytes` to fill the rest, cut between characters. */
static span enough_of(const brief *to, span bytes) {
    size_t room = is_full(to) ? 0 : to->end - to->out->size;
    if (bytes.size <= room) return bytes;
    size_t size = room + 1;
    for (int i = 0; i < 3 && size < bytes.size && (bytes.data[size] & 0xc0) == 0x80; i++) size++;
    return (span){bytes.data, size};
}

static void put_brief_value(const brief *to, value cell);

static void put_brief_struct(const brief *to, const value *cell) {
    put_char(to->out, '{');
    for (size_t i = 0; i < cell->column->child_count && !is_full(to); i++) {
        value field = value_field(cell, i);
        if (i > 0) put_string(to->out, ", ");
        put_one_line(to->out, span_of(field.column->name));
        put_string(to->out, ": ");
        put_brief_value(to, field);
    }
    if (!is_full(to)) put_char(to->out, '}');
}

static void put_brief_items(const brief *to, const value *cell) {
    const column *type = cell->column, *item_type = type->children;
    bool is_map = type->kind == KIND_TEXT_MAP;
    bool is_vector = item_type->kind == KIND_FLOAT ||
                     (type->kind == KIND_FIXED_LIST && is_number(item_type->kind));
    range items = value_range(cell);
    size_t shown =
        is_vector && items.count > VECTOR_ITEMS_SHOWN + 1 ? VECTOR_ITEMS_SHOWN : items.count;

    put_char(to->out, is_map ? '{' : '[');
    for (size_t i = 0; i < shown && !is_full(to); i++) {
        value item = value_item(cell, items.first + i);
        if (i > 0) put_string(to->out, ", ");
        if (is_map) {
            put_brief_value(to, value_field(&item, 0));
            put_string(to->out, ": ");
            item = value_field(&item, 1);
        }
        put_brief_value(to, item);
    }
    if (is_full(to)) return;
    if (shown < items.count) put_format(to->out, ", " ELLIPSIS " %zu more", items.count - shown);
    put_char(to->out, is_map ? '}' : ']');
}

static void put_brief_value(const brief *to, value cell) {
    if (!value_resolve(&cell)) {
        put_string(to->out, "null");
        return;
    }
    switch (cell.column->kind) {
    case KIND_TEXT:
        put_json_string(to->out, enough_of(to, value_bytes(&cell)));
        if (to->out->size - 1 > to->end) to->out->size--; /* the text goes on: no closing quote */
        break;
    case KIND_BINARY:
    case KIND_FIXED_BINARY: put_hex(to->out, enough_of(to, value_bytes(&cell))); break;
    case KIND_STRUCT: put_brief_struct(to, &cell); break;
    case KIND_LIST:
    case KIND_FIXED_LIST:
    case KIND_TEXT_MAP: put_brief_items(to, &cell); break;
    default: put_scalar(to->out, &cell, TIME_BRIEF);
    }
}

void put_brief(text *out, value cell, size_t bytes) {
    brief to = {out, out->size + smaller(bytes, SIZE_MAX / 2)};
    /* Text needs quotes only inside another value, or to tell it from a null. */
    if (value_resolve(&cell) && cell.column->kind == KIND_TEXT &&
        !span_is(value_bytes(&cell), "null")) {
        put_one_line(out, enough_of(&to, value_bytes(&cell)));
    } else {
        put_brief_value(&to, cell);
    }
    if (is_full(&to) && is_unbounded(cell.column->kind)) put_string(out, ELLIPSIS);
}
