#include "index/vector/rabit.h"

#include <math.h>

#include "base/bitmap.h"
#include "vector/codes.h"

/* Replaces each number of the first half, and its twin in the second, by their sum and difference.
 */
static void mix_halves(float *numbers, size_t half) {
    for (size_t i = 0; i < half; i++) {
        float first = numbers[i], second = numbers[half + i];
        numbers[i] = first + second;
        numbers[half + i] = first - second;
    }
}

/* The Walsh-Hadamard transform, scaled to keep lengths. `count` is a power of two. */
static void transform(float *numbers, size_t count) {
    for (size_t half = 1; half < count; half *= 2) {
        for (size_t at = 0; at < count; at += 2 * half) mix_halves(numbers + at, half);
    }
    float scale = 1 / sqrtf((float)count);
    for (size_t i = 0; i < count; i++) numbers[i] *= scale;
}

/* A round flips signs and transforms the largest power of two of the parts: at the front and at the
 * back in turn. If that leaves some out, it then mixes the two halves. */
static void rotate_in_rounds(const uint8_t *flips, size_t count, float *numbers) {
    size_t window = (size_t)1 << (63 - __builtin_clzll(count));
    for (size_t round = 0; round < PN_RABIT_ROUNDS; round++) {
        for (size_t i = 0; i < count; i++)
            numbers[i] *= 1 - 2 * (float)pn_bit(flips, round * count + i);
        transform(numbers + round % 2 * (count - window), window);
        if (window < count) mix_halves(numbers, count / 2);
    }
    for (size_t i = 0; window < count && i < count; i++) numbers[i] *= 0.25F;
}

void pn_rabit_rotate(const pn_rotation *rotation, const float *vector, float *out) {
    size_t count = rotation->dimension;
    if (!rotation->matrix) {
        memcpy(out, vector, count * sizeof *out);
        rotate_in_rounds(rotation->flips, count, out);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        out[i] = 0;
        for (size_t j = 0; j < count; j++) out[i] += rotation->matrix[i * count + j] * vector[j];
    }
}

/* Whole blocks have 32 bytes for each byte of a row: 16 for its low half, then 16 for its high one.
 * Those hold rows 0, 8, 1, 9 and so on in their own low halves, and 16 rows later in their high
 * ones. The rows after the last whole block are stored byte by byte. */
void pn_rabit_arrange_signs(const uint8_t *stored, size_t rows, size_t width, uint8_t *out) {
    size_t rest = rows % PN_CODE_BLOCK, whole = (rows - rest) * width;
    for (size_t at = 0; at < whole; at += PN_CODE_BLOCK) {
        for (size_t i = 0; i < 16; i++) {
            uint8_t low = stored[at + i], high = stored[at + 16 + i];
            size_t row = i / 2 + i % 2 * 8;
            out[at + row] = (uint8_t)((low & 15) | high << 4);
            out[at + row + 16] = (uint8_t)(low >> 4 | (high & 0xf0));
        }
    }
    for (size_t j = 0; rest && j < width; j++)
        memcpy(out + whole + j * PN_CODE_BLOCK, stored + whole + j * rest, rest);
}

void pn_rabit_store_signs(const uint8_t *signs, size_t rows, size_t width, uint8_t *out) {
    const size_t rest = rows % PN_CODE_BLOCK;
    for (size_t block = 0; block < rows / PN_CODE_BLOCK; block++, signs += PN_CODE_BLOCK * width) {
        for (size_t j = 0; j < width; j++, out += PN_CODE_BLOCK) {
            for (size_t i = 0; i < 16; i++) {
                const size_t row = i / 2 + i % 2 * 8;
                const uint8_t first = signs[row * width + j], later = signs[(row + 16) * width + j];
                out[i] = (uint8_t)((first & 15) | later << 4);
                out[16 + i] = (uint8_t)(first >> 4 | (later & 0xf0));
            }
        }
    }
    for (size_t i = 0; i < rest * width; i++) out[i] = signs[i % rest * width + i / rest];
}

/* A block is eight words of eight parts each. With an odd number of bits, a last stored word holds
 * the top ones: bit w of its byte b is that of part b of word w. The rest are laid out so:
 *
 *   2 and 3 bits   stored word w % 2 holds word w at bit w / 2 * 2 of each byte
 *   4              stored word w / 2, in the low halves for an even w
 *   5              stored word w / 4 * 2 + w % 2, in the low halves where w / 2 is even
 *   6 and 7        stored word w; words 6 and 7 are in the top two bits of every second one */
PN_INLINE uint64_t unpack_word(const uint8_t *block, size_t bits, size_t w) {
    const uint64_t each = 0x0101010101010101;
#define STORED(word, shift, mask) (pn_load(block + (size_t)(word)*8, 8) >> (shift) & (mask)*each)
    uint64_t top = bits % 2 ? STORED(bits - 1, w, 1) << (bits - 1) : 0;
    switch (bits) {
    case 1: return (((block[w] * each & 0x8040201008040201) + 0x7f * each) >> 7) & each;
    case 2:
    case 3: return top | STORED(w % 2, w / 2 * 2, 3);
    case 4: return STORED(w / 2, w % 2 * 4, 15);
    case 5: return top | STORED(w / 4 * 2 + w % 2, w / 2 % 2 * 4, 15);
    case 6:
    case 7:
        if (w < 6) return top | STORED(w, 0, 63);
        return top | STORED(w - 6, 6, 3) | STORED(w - 4, 6, 3) << 2 | STORED(w - 2, 6, 3) << 4;
    default: return STORED(w, 0, 255);
    }
#undef STORED
}

PN_INLINE void unpack_blocks(const uint8_t *stored, size_t blocks, size_t bits, uint8_t *out) {
    for (; blocks; blocks--, stored += bits * 8, out += PN_RABIT_BLOCK) {
        for (size_t w = 0; w < 8; w++) pn_store_uint(out + w * 8, unpack_word(stored, bits, w), 8);
    }
}

void pn_rabit_unpack_extra(const uint8_t *stored, size_t blocks, size_t bits, uint8_t *out) {
    if (bits == 4) { /* what writers choose unless they are told otherwise */
        unpack_blocks(stored, blocks, 4, out);
    } else {
        unpack_blocks(stored, blocks, bits, out);
    }
}

static void pack_word(uint64_t word, size_t bits, size_t w, uint64_t stored[8]) {
    const uint64_t each = 0x0101010101010101;
#define FIELD(shift, mask) (word >> (shift) & (mask)*each)
    if (bits % 2 && bits > 1) stored[bits - 1] |= FIELD(bits - 1, 1) << w;
    switch (bits) {
    case 1: stored[0] |= word * 0x0102040810204080 >> 56 << w * 8; break;
    case 2:
    case 3: stored[w % 2] |= FIELD(0, 3) << w / 2 * 2; break;
    case 4: stored[w / 2] |= word << w % 2 * 4; break;
    case 5: stored[w / 4 * 2 + w % 2] |= FIELD(0, 15) << w / 2 % 2 * 4; break;
    case 6:
    case 7:
        if (w < 6) stored[w] |= FIELD(0, 63);
        for (size_t i = 0; w >= 6 && i < 6; i += 2) stored[w - 6 + i] |= FIELD(i, 3) << 6;
        break;
    default: stored[w] = word;
    }
#undef FIELD
}

void pn_rabit_pack_extra(const uint8_t *parts, size_t blocks, size_t bits, uint8_t *out) {
    for (; blocks; blocks--, parts += PN_RABIT_BLOCK, out += bits * 8) {
        uint64_t stored[8] = {0};
        for (size_t w = 0; w < 8; w++) pack_word(pn_load(parts + w * 8, 8), bits, w, stored);
        memcpy(out, stored, bits * 8);
    }
}
