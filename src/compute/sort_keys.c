#include "compute/sort_keys.h"

enum { SIGN_OF_BYTE = 0x80 };

pn_word_order pn_word_order_of(const pn_type *type) {
    if (type->id == PN_BOOL || pn_is_unsigned(type->id)) return (pn_word_order){0};
    const uint64_t sign = (uint64_t)1 << (pn_type_width(type) * 8 - 1);
    return (pn_word_order){sign, pn_is_float(type->id) ? sign - 1 : 0};
}

pennon_status pn_append_sort_words(pn_array *to, pn_word_order order, const uint64_t *words,
                                   size_t stride, size_t count, pennon_error *error) {
    if (to->layout == PN_LAYOUT_BITS) {
        PN_TRY(pn_array_reserve_bits(to, count, error));
        for (size_t i = 0; i < count; i++)
            pn_bit_put(to->values.data, to->length + i, words[i * stride]);
        return pn_array_grow(to, count, error);
    }
    const size_t width = to->width;
    PN_TRY(pn_array_reserve_values(to, count * width, error));
    uint8_t *values = pn_buffer_end(&to->values);
    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = words[i * stride] ^ order.sign;
        pn_uint_put(values, width, i, bits ^ (bits & order.sign ? order.magnitude : 0));
    }
    to->values.size += count * width;
    return pn_array_grow(to, count, error);
}

static pn_bytes reverse(pn_bytes bytes, pn_sort_key_room *room) {
    for (size_t i = 0; i < bytes.size; i++) room->bytes[i] = bytes.data[bytes.size - 1 - i];
    return (pn_bytes){room->bytes, bytes.size};
}

pn_bytes pn_sort_bytes(const pn_type *type, const pn_array *array, size_t row,
                       pn_sort_key_room *room) {
    if (!pn_is_decimal(type->id)) return pn_array_value(array, row);
    const pn_bytes key = reverse(pn_array_value(array, row), room);
    room->bytes[0] ^= SIGN_OF_BYTE;
    return key;
}

pennon_status pn_append_sort_bytes(pn_array *to, const pn_type *type, pn_bytes key,
                                   pennon_error *error) {
    if (!pn_is_decimal(type->id)) return pn_array_append_value(to, key.data, key.size, error);
    pn_sort_key_room room = {0};
    const pn_bytes value = reverse(key, &room);
    room.bytes[value.size - 1] ^= SIGN_OF_BYTE;
    return pn_array_append_value(to, value.data, value.size, error);
}
