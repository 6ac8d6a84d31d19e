#include "base/digits.h"

bool pn_parse_digits(pn_bytes text, uint64_t least, uint64_t most, uint64_t *out) {
    uint64_t number = 0;
    for (size_t i = 0; i < text.size; i++) {
        const unsigned digit = text.data[i] - (unsigned)'0';
        if (digit > 9 || number > (UINT64_MAX - digit) / 10) return false;
        number = number * 10 + digit;
    }
    if (text.size == 0 || number < least || number > most) return false;
    *out = number;
    return true;
}
