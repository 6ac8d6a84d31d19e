/* Numbers as text, exactly and without printf. */
#ifndef CLI_PRINT_NUMBER_H
#define CLI_PRINT_NUMBER_H

#include "text.h"

void put_unsigned(text *out, uint64_t value);
void put_signed(text *out, int64_t value);
/* With zeros in front, to at least `digits` digits. */
void put_padded(text *out, uint64_t value, size_t digits);

/* A little-endian two's-complement integer of 16 or 32 bytes, divided by 10^scale. */
void put_decimal(text *out, span bytes, int scale);

typedef struct float_format {
    int exponent_bits;
    int fraction_bits;
} float_format;

#define FLOAT16 ((float_format){5, 10})
#define BFLOAT16 ((float_format){8, 7})
#define FLOAT32 ((float_format){8, 23})
#define FLOAT64 ((float_format){11, 52})

bool float_is_finite(uint64_t bits, float_format format);
/* The fewest digits that read back as the same value of that format: 0.1, 100.0, 1e+16, 1.5e-07,
 * NaN, Infinity, -Infinity. */
void put_float(text *out, uint64_t bits, float_format format);

/* For people: 1,234,567 and 1.2 MiB. */
void put_grouped(text *out, uint64_t value);
void put_byte_size(text *out, uint64_t bytes);

static inline uint64_t magnitude_of(int64_t value) {
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

#endif
