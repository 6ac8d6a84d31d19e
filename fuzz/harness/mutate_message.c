/* Changes one field of a protobuf message, at any depth, without knowing its schema. */
#include "base/wire/protobuf.h"
#include "harness/mutate.h"

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, MOST_FIELDS = 256, SPARE_SIZE = 512, SPARES = 64 };

typedef struct field {
    pn_proto_field parsed;
    pn_bytes whole;
} field;

/* Fields seen lately, to be grafted into other messages: an encoding where none like it was. */
static struct {
    size_t size;
    uint8_t bytes[SPARE_SIZE];
} spares[SPARES];

/* 0 if it is no message. */
static size_t split(pn_bytes message, field *fields) {
    size_t count = 0;
    pn_cursor in = pn_cursor_over(message);
    while (in.left && count < MOST_FIELDS) {
        const uint8_t *start = in.next;
        if (!pn_proto_next(&in, &fields[count].parsed) || fields[count].parsed.number > 99)
            return 0;
        fields[count++].whole = (pn_bytes){start, (size_t)(in.next - start)};
    }
    return count;
}

static void put_varint(pn_buffer *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7) put(out, &(uint8_t){number | 0x80}, 1);
    put(out, &(uint8_t){number}, 1);
}

static void put_field(pn_buffer *out, uint64_t number, pn_bytes content) {
    put_varint(out, number << 3 | WIRE_BYTES);
    put_varint(out, content.size);
    put(out, content.data, content.size);
}

static uint64_t any_field_number(dice *d) { return 1 + roll(d, one_in(d, 2) ? 6 : 24); }

static void put_new_field(dice *d, pn_buffer *out) {
    if (one_in(d, 2)) {
        size_t spare = roll(d, SPARES);
        put(out, spares[spare].bytes, spares[spare].size);
    } else if (one_in(d, 4)) {
        put_field(out, any_field_number(d), (pn_bytes){0});
    } else {
        put_varint(out, any_field_number(d) << 3 | WIRE_VARINT);
        put_varint(out, awkward_number(d, 1));
    }
}

static void mutate_packed(pn_bytes numbers, dice *d, pn_buffer *out) {
    size_t at = roll(d, numbers.size);
    while (at > 0 && numbers.data[at - 1] >= 0x80) at--;
    pn_cursor in = pn_cursor_over((pn_bytes){numbers.data + at, numbers.size - at});
    put(out, numbers.data, at);
    put_varint(out, awkward_number(d, pn_cursor_varint(&in)));
    put(out, in.next, in.left);
}

static void mutate_value(const field *chosen, dice *d, pn_buffer *out) {
    if ((chosen->whole.data[0] & 7) != WIRE_BYTES) {
        put_varint(out, chosen->parsed.number << 3 | WIRE_VARINT);
        put_varint(out, awkward_number(d, chosen->parsed.value));
        return;
    }
    pn_buffer content = {0};
    mutate_message(chosen->parsed.bytes, d, &content);
    put_field(out, chosen->parsed.number, pn_buffer_bytes(&content));
    pn_buffer_release(&content);
}

static void mutate_field(const field *chosen, dice *d, pn_buffer *out) {
    /* Most of what matters lies several messages down, so a large field is mostly entered. */
    switch (roll(d, chosen->parsed.bytes.size > 16 ? 60 : 12)) {
    case 0: break;
    case 1:
        for (int i = 0; i < 2; i++) put(out, chosen->whole.data, chosen->whole.size);
        break;
    case 2: put_field(out, any_field_number(d), chosen->parsed.bytes); break;
    case 3: put_new_field(d, out); break;
    case 4:
    case 5:
        put(out, chosen->whole.data, chosen->whole.size);
        put_new_field(d, out);
        break;
    default: mutate_value(chosen, d, out);
    }
}

static void mutate_leaf(pn_bytes bytes, dice *d, pn_buffer *out) {
    if (bytes.size == 0) {
        put_new_field(d, out);
    } else if (strchr("[{", bytes.data[0]) || one_in(d, 2)) {
        mutate_json(bytes, d, out);
    } else {
        mutate_packed(bytes, d, out);
    }
}

void mutate_message(pn_bytes message, dice *d, pn_buffer *out) {
    field fields[MOST_FIELDS];
    size_t count = split(message, fields);
    if (count == 0 || one_in(d, 50)) {
        mutate_leaf(message, d, out);
        return;
    }
    const field *chosen = &fields[roll(d, count)], *other = &fields[roll(d, count)];
    if (other->whole.size > chosen->whole.size && one_in(d, 2)) chosen = other;
    size_t before = (size_t)(chosen->whole.data - message.data);
    put(out, message.data, before);
    mutate_field(chosen, d, out);
    put(out, chosen->whole.data + chosen->whole.size, message.size - before - chosen->whole.size);
    if (other->whole.size > SPARE_SIZE) return;
    size_t spare = roll(d, SPARES);
    spares[spare].size = other->whole.size;
    memcpy(spares[spare].bytes, other->whole.data, other->whole.size);
}
