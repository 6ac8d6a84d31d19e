/* random() and uuid(). A generator is seeded by the kernel for each batch, so that no two threads
 * or processes repeat each other. */
#include "base/uuid.h"
#include "expr/functions/function.h"

/* xoshiro256**, by Blackman and Vigna. */
typedef struct generator {
    uint64_t state[4];
} generator;

static uint64_t rotate(uint64_t x, int bits) { return x << bits | x >> (64 - bits); }

static uint64_t next_bits(generator *g) {
    uint64_t *s = g->state;
    const uint64_t result = rotate(s[1] * 5, 7) * 9, shifted = s[1] << 17;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = rotate(s[3], 45);
    return result;
}

static pennon_status seed(generator *g, pennon_error *error) {
    PN_TRY(pn_uuid_generate((uint8_t *)g->state, error));
    PN_TRY(pn_uuid_generate((uint8_t *)(g->state + 2), error));
    for (int i = 0; i < 8; i++) (void)next_bits(g); /* spreads the bits that a UUID fixes */
    return PENNON_OK;
}

static double next_double(generator *g) { return (double)(next_bits(g) >> 11) * 0x1p-53; }

static pn_uuid_text next_uuid(generator *g) {
    uint8_t bytes[PN_UUID_BYTES];
    pn_store_uint(bytes, next_bits(g), 8);
    pn_store_uint(bytes + 8, next_bits(g), 8);
    bytes[6] = 0x40 | (bytes[6] & 0x0f);
    bytes[8] = 0x80 | (bytes[8] & 0x3f);
    return pn_uuid_print(bytes);
}

static pennon_status random_row(pn_call *call) {
    generator *g = (generator *)call->scratch->random;
    if (!(g->state[0] | g->state[1])) PN_TRY(seed(g, call->error));
    if (call->term->type.id == PN_FLOAT64)
        return pn_call_return(call, pn_value_float(next_double(g)));
    const pn_uuid_text uuid = next_uuid(g);
    return pn_call_add_text(call, (pn_bytes){(const uint8_t *)uuid.text, PN_UUID_SIZE - 1});
}

static bool random_kernel(const pn_term *term, const pn_array *const *args, pn_array *out) {
    (void)term, (void)args;
    generator g;
    if (seed(&g, NULL) != PENNON_OK) return false;
    for (size_t i = 0; i < out->length; i++) ((double *)out->values.data)[i] = next_double(&g);
    return true;
}

/* What can fail is run on each row itself, and never on a dictionary or an index in its place. */
const pn_function pn_random_functions[] = {
    {"random", "", PN_GIVES_DOUBLE, random_row, .kernel = random_kernel, .aliases = "rand",
     .can_fail = true, .is_volatile = true},
    {"uuid", "", PN_GIVES_STRING, random_row, .can_fail = true, .is_volatile = true},
    {0},
};
