#include "text/fuzzy.h"

#include "base/utf8.h"

pennon_status pn_fuzzy_init(pn_arena *arena, pn_bytes token, uint32_t distance, uint32_t prefix,
                            pn_fuzzy *out, pennon_error *error) {
    size_t length = 0;
    for (size_t i = 0; i < token.size; i++) length += !pn_utf8_continues(token.data[i]);
    if (distance == PN_AUTO_FUZZINESS) distance = (uint32_t)(length > 2) + (length > 5);
    token.data = (const uint8_t *)pn_arena_copy(arena, token.data, token.size);
    if (!token.data) return pn_out_of_memory(error);
    *out = (pn_fuzzy){.token = token};
    if (distance == 0) return PENNON_OK;
    if (length > PN_MOST_FUZZY_CHARACTERS)
        return pn_unsupported(error, PENNON_REASON_LIMIT,
                              "a fuzzy match takes words of up to %d characters, not %zu",
                              PN_MOST_FUZZY_CHARACTERS, length);
    uint32_t *characters = PN_NEW(arena, uint32_t, length);
    if (!characters) return pn_out_of_memory(error);
    for (size_t i = 0, count = 0; i < token.size; i++) {
        count += !pn_utf8_continues(token.data[i]);
        characters[count - 1] = characters[count - 1] << 8 | token.data[i];
    }
    *out =
        (pn_fuzzy){token, distance, (uint32_t)pn_min(prefix, length), (uint32_t)length, characters};
    return PENNON_OK;
}

void pn_fuzzy_start(const pn_fuzzy *fuzzy, pn_fuzzy_state *out) {
    *out = (pn_fuzzy_state){0};
    for (uint32_t i = 0; i <= fuzzy->length; i++) out->distances[i] = (uint8_t)i;
}

static bool take_character(const pn_fuzzy *fuzzy, pn_fuzzy_state *state) {
    if (state->taken < fuzzy->prefix && state->character != fuzzy->characters[state->taken])
        return false;
    uint8_t *row = state->distances;
    uint64_t diagonal = row[0], least = row[0] = (uint8_t)++state->taken;
    for (uint32_t i = 1; i <= fuzzy->length; i++) {
        const uint64_t replaced = diagonal + (state->character != fuzzy->characters[i - 1]);
        diagonal = row[i];
        row[i] = (uint8_t)pn_min(replaced, pn_min(row[i], row[i - 1]) + 1);
        least = pn_min(least, row[i]);
    }
    return least <= fuzzy->distance;
}

bool pn_fuzzy_step(const pn_fuzzy *fuzzy, pn_fuzzy_state *state, uint8_t byte) {
    if (state->missing) {
        state->character = state->character << 8 | byte;
        state->missing--;
    } else {
        state->character = byte;
        state->missing = (uint32_t)(byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
    }
    return state->missing || take_character(fuzzy, state);
}

bool pn_fuzzy_matches(const pn_fuzzy *fuzzy, pn_bytes token) {
    if (fuzzy->distance == 0) return pn_bytes_equal(fuzzy->token, token);
    pn_fuzzy_state state;
    pn_fuzzy_start(fuzzy, &state);
    for (size_t i = 0; i < token.size; i++) {
        if (!pn_fuzzy_step(fuzzy, &state, token.data[i])) return false;
    }
    return pn_fuzzy_accepts(fuzzy, &state);
}
