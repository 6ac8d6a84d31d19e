/* The method is that of Boncz, Neumann and Leis, "FSST: Fast Random Access String Compression".
 * Training compresses a sample several times. Each round counts the symbols and the pairs of
 * neighbours, and keeps those for the next round that would cover the most bytes. */
#include "encoding/fsst_write.h"

#include <stdlib.h>

enum { BUCKET_BITS = 11, PAIRS = 1 << 16, SINGLES = PAIRS, NOTHING = SINGLES + 256 };

/* The next step of compression: a code, the bytes that it stands for, and the bytes that it takes.
 */
static uint16_t match_of(size_t code, size_t length) {
    return (uint16_t)(code | length << 8 | (code == PN_FSST_ESCAPE ? 2U : 1U) << 12);
}

static inline size_t match_length(size_t match) { return match >> 8 & 15; }
static inline size_t match_size(size_t match) { return match >> 12; }

typedef struct long_symbol {
    uint64_t bytes;
    uint32_t unused_bits;
    uint16_t match, length;
} long_symbol;

/* Finds a symbol by two look-ups. Of those with three bytes or more, each bucket holds only one. */
typedef struct matcher {
    long_symbol buckets[1 << BUCKET_BITS]; /* by a hash of three bytes */
    uint16_t short_matches[NOTHING + 1];   /* by two bytes, then by a string's last byte */
} matcher;

static inline size_t bucket_of(uint64_t bytes) {
    return (uint32_t)bytes * (0x9e3779U << 8) >> (32 - BUCKET_BITS);
}

static void build_matcher(const pn_fsst *fsst, matcher *out) {
    for (size_t i = 0; i < PN_COUNT(out->buckets); i++)
        out->buckets[i] = (long_symbol){.bytes = 1, .unused_bits = 63};
    uint16_t *singles = out->short_matches + SINGLES;
    for (size_t byte = 0; byte < 256; byte++) singles[byte] = match_of(PN_FSST_ESCAPE, 1);
    for (size_t code = 0; fsst->lengths[code]; code++) {
        if (fsst->lengths[code] == 1) singles[fsst->symbols[code]] = match_of(code, 1);
    }
    for (size_t at = 0; at < PAIRS; at += 256)
        memcpy(out->short_matches + at, singles, 256 * sizeof *singles);
    out->short_matches[NOTHING] = 0;
    for (size_t code = 0; fsst->lengths[code]; code++) {
        const uint64_t bytes = fsst->symbols[code];
        const uint16_t length = fsst->lengths[code], match = match_of(code, length);
        const uint32_t unused_bits = 64 - length * 8U;
        if (length == 2) out->short_matches[bytes] = match;
        if (length > 2)
            out->buckets[bucket_of(bytes)] =
                (long_symbol){bytes << unused_bits, unused_bits, match, length};
    }
}

/* `bytes` are the next 8, of which `left` belong to the string. Masks stand in for branches, which
 * no processor could predict. */
PN_INLINE size_t find_match(const matcher *symbols, uint64_t bytes, size_t left) {
    const long_symbol *symbol = &symbols->buckets[bucket_of(bytes)];
    const size_t is_long =
        -(size_t)((bytes << symbol->unused_bits == symbol->bytes) & (symbol->length <= left));
    const size_t pair = bytes & 0xffff, single = SINGLES + (bytes & 0xff);
    size_t at = pair ^ ((pair ^ single) & -(size_t)(left == 1));
    if (__builtin_expect(left == 0, 0)) at = NOTHING;
    const size_t match = symbols->short_matches[at];
    return match ^ ((match ^ symbol->match) & is_long);
}

/* In training a token is a code, or LITERAL plus an escaped byte. */
enum { LITERAL = 256, TOKENS = 512 };
enum { ROUNDS = 6, PIECE = 256, LEAST_SAMPLE = 4 << 10, MOST_SAMPLE = 16 << 10 };

typedef struct candidate {
    uint64_t bytes;
    uint32_t length, gain;
} candidate;

typedef struct trainer {
    matcher symbols;
    uint16_t counts[TOKENS], pair_counts[TOKENS * TOKENS];
    size_t piece_count, sample_size, pair_count;
    pn_bytes pieces[MOST_SAMPLE];
    uint32_t pairs[MOST_SAMPLE + PIECE]; /* those with a count */
    candidate candidates[TOKENS + MOST_SAMPLE + PIECE];
} trainer;

/* The last string that starts at or before a byte. */
static size_t row_of_byte(const pn_array *strings, uint64_t byte) {
    size_t row = 0;
    for (size_t count = strings->length; count > 1; count -= count / 2)
        row += pn_array_offset(strings, row + count / 2) <= byte ? count / 2 : 0;
    return row;
}

/* Takes evenly spaced stretches of the bytes, cut where strings end. */
static void take_sample(const pn_array *strings, trainer *train) {
    const size_t size = strings->values.size;
    const size_t stretches = pn_min(pn_max(size / 32, LEAST_SAMPLE), MOST_SAMPLE) / PIECE;
    const size_t step = pn_max(pn_div_up(size, stretches), PIECE);
    train->piece_count = train->sample_size = 0;
    for (size_t start = 0; start < size; start += step) {
        const size_t end = pn_min(start + PIECE, size);
        for (size_t at = start, row = row_of_byte(strings, start); at < end; row++) {
            const size_t stop = pn_min(pn_array_offset(strings, row + 1), end);
            if (stop > at)
                train->pieces[train->piece_count++] =
                    (pn_bytes){strings->values.data + at, stop - at};
            at = stop;
        }
        train->sample_size += end - start;
    }
}

static inline void count_pair(trainer *train, size_t first, size_t second) {
    const size_t pair = first * TOKENS + second;
    train->pairs[train->pair_count] = (uint32_t)pair;
    train->pair_count += train->pair_counts[pair]++ == 0;
}

/* Returns the size of the compressed sample. */
static size_t count_tokens(trainer *train, bool with_pairs) {
    size_t size = 0;
    memset(train->counts, 0, sizeof train->counts);
    train->pair_count = 0;
    for (size_t i = 0; i < train->piece_count; i++) {
        const pn_bytes piece = train->pieces[i];
        for (size_t at = 0, last = 0; at < piece.size;) {
            const size_t match =
                find_match(&train->symbols, pn_load(piece.data + at, 8), piece.size - at);
            const size_t literal = LITERAL + piece.data[at];
            const size_t token = match_length(match) == 1 ? literal : match & 0xff;
            train->counts[token]++;
            if (at && with_pairs) count_pair(train, last, token);
            last = token;
            at += match_length(match);
            size += match_size(match);
        }
    }
    return size;
}

static candidate symbol_of(const pn_fsst *fsst, size_t token) {
    if (token >= LITERAL) return (candidate){.bytes = token - LITERAL, .length = 1};
    return (candidate){.bytes = fsst->symbols[token], .length = fsst->lengths[token]};
}

/* Also sets the pairs' counts back to zero. */
static size_t list_candidates(trainer *train, const pn_fsst *fsst) {
    /* A single byte saves an escape, and so counts for more than it covers. */
    enum { SINGLE_WEIGHT = 4, RARE = 3 };
    size_t count = 0;
    for (size_t token = 0; token < TOKENS; token++) {
        candidate next = symbol_of(fsst, token);
        next.gain = train->counts[token] * (next.length == 1 ? SINGLE_WEIGHT : next.length);
        if (next.gain) train->candidates[count++] = next;
    }
    for (size_t i = 0; i < train->pair_count; i++) {
        const uint32_t pair = train->pairs[i], seen = train->pair_counts[pair];
        train->pair_counts[pair] = 0;
        const candidate first = symbol_of(fsst, pair / TOKENS),
                        second = symbol_of(fsst, pair % TOKENS);
        if (seen < RARE || first.length == PN_FSST_SYMBOL_SIZE) continue;
        const uint32_t length = (uint32_t)pn_min(first.length + second.length, PN_FSST_SYMBOL_SIZE);
        train->candidates[count++] =
            (candidate){first.bytes | second.bytes << first.length * 8, length, seen * length};
    }
    return count;
}

static int by_gain(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->gain != b->gain) return a->gain > b->gain ? -1 : 1;
    if (a->length != b->length) return a->length > b->length ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static void choose_symbols(trainer *train, pn_fsst *fsst) {
    const size_t count = list_candidates(train, fsst);
    qsort(train->candidates, count, sizeof *train->candidates, by_gain);
    uint8_t has_bucket[(1 << BUCKET_BITS) / 8] = {0}, has_pair[PAIRS / 8] = {0};
    *fsst = (pn_fsst){.compressed = true};
    for (size_t i = 0, code = 0; i < count && code < PN_FSST_ESCAPE; i++) {
        const candidate next = train->candidates[i];
        if (next.length > 1) {
            uint8_t *taken = next.length == 2 ? has_pair : has_bucket;
            const size_t place = next.length == 2 ? next.bytes : bucket_of(next.bytes);
            if (pn_bit(taken, place)) continue;
            pn_bit_put(taken, place, true);
        }
        fsst->symbols[code] = next.bytes;
        fsst->lengths[code++] = (uint8_t)next.length;
    }
}

pennon_status pn_fsst_train(const pn_array *strings, pn_buffer *scratch, pn_fsst *out,
                            size_t *percent, pennon_error *error) {
    PN_TRY(pn_buffer_reset(scratch, sizeof(trainer), error));
    trainer *train = (trainer *)scratch->data;
    memset(train->pair_counts, 0, sizeof train->pair_counts);
    take_sample(strings, train);
    *out = (pn_fsst){.compressed = true};
    for (size_t round = 1; round <= ROUNDS; round++) {
        build_matcher(out, &train->symbols);
        /* The last round makes no new symbols, so its size is about the final one. */
        *percent = count_tokens(train, round < ROUNDS) * 100 / pn_max(train->sample_size, 1);
        choose_symbols(train, out);
    }
    return PENNON_OK;
}

/* Each step waits for the length of the one before, so several lanes of strings take turns. */
enum { LANES = 4, BLOCK_ROWS = 2048 };

typedef struct lane {
    size_t in, out, row; /* the next byte, the place of its code, and its string */
} lane;

typedef struct block {
    matcher symbols;
    uint32_t plain_ends[BLOCK_ROWS], code_ends[BLOCK_ROWS];
    uint8_t codes[]; /* twice the bytes, and each lane's start at twice the place of its bytes */
} block;

PN_INLINE void step(block *restrict work, const uint8_t *restrict bytes, lane *at) {
    const size_t end = work->plain_ends[at->row];
    const uint64_t next = pn_load(bytes + at->in, 8);
    const size_t match = find_match(&work->symbols, next, end - at->in);
    work->codes[at->out] = (uint8_t)match;
    work->codes[at->out + 1] = (uint8_t)next;
    at->in += match_length(match);
    at->out += match_size(match);
    work->code_ends[at->row] = (uint32_t)at->out;
    at->row += at->in == end;
}

static lane lane_at(const block *work, size_t count, size_t index) {
    const size_t row = count * index / LANES, in = row ? work->plain_ends[row - 1] : 0;
    return (lane){in, 2 * (in + index), row};
}

static void run_lanes(block *restrict work, const uint8_t *restrict bytes, size_t count) {
    lane lanes[LANES];
    size_t ends[LANES];
    for (size_t i = 0; i < LANES; i++) {
        lanes[i] = lane_at(work, count, i);
        ends[i] = lane_at(work, count, i + 1).row;
    }
    while (lanes[0].row < ends[0] && lanes[1].row < ends[1] && lanes[2].row < ends[2] &&
           lanes[3].row < ends[3]) {
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++) step(work, bytes, &lanes[i]);
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < LANES; i++) {
        while (lanes[i].row < ends[i]) step(work, bytes, &lanes[i]);
    }
}

static pennon_status append_lane(const block *work, lane start, size_t end_row, pn_array *to,
                                 pennon_error *error) {
    const size_t count = end_row - start.row;
    if (count == 0) return PENNON_OK;
    PN_TRY(pn_array_reserve_offsets(to, count, error));
    uint8_t *ends = pn_buffer_end(&to->offsets);
    const size_t width = to->width, moved = to->values.size - start.out;
    for (size_t i = 0; i < count; i++)
        pn_uint_put(ends, width, i, work->code_ends[start.row + i] + moved);
    to->offsets.size += count * width;
    PN_TRY(pn_buffer_append(&to->values, work->codes + start.out,
                            work->code_ends[end_row - 1] - start.out, error));
    return pn_array_grow(to, count, error);
}

pennon_status pn_fsst_compress(const pn_fsst *fsst, const pn_array *strings, pn_buffer *scratch,
                               pn_array *to, pennon_error *error) {
    PN_TRY(pn_buffer_reset(scratch, sizeof(block), error));
    build_matcher(fsst, &((block *)scratch->data)->symbols);
    for (size_t first = 0; first < strings->length; first += BLOCK_ROWS) {
        const size_t count = pn_min(BLOCK_ROWS, strings->length - first);
        const size_t start = pn_array_offset(strings, first);
        const size_t size = pn_array_offset(strings, first + count) - start;
        PN_TRY(pn_buffer_resize(scratch, sizeof(block) + 2 * (size + LANES), error));
        block *work = (block *)scratch->data;
        for (size_t i = 0; i < count; i++)
            work->plain_ends[i] = (uint32_t)(pn_array_offset(strings, first + i + 1) - start);
        run_lanes(work, strings->values.data + start, count);
        for (size_t i = 0; i < LANES; i++)
            PN_TRY(append_lane(work, lane_at(work, count, i), lane_at(work, count, i + 1).row, to,
                               error));
    }
    return PENNON_OK;
}

void pn_fsst_store(const pn_fsst *fsst, uint8_t table[PN_FSST_TABLE_SIZE]) {
    size_t count = 0;
    while (fsst->lengths[count]) count++;
    const uint8_t header[] = {(uint8_t)count, 0, 0, fsst->compressed, 'T', 'S', 'S', 'F'};
    memset(table, 0, PN_FSST_TABLE_SIZE);
    memcpy(table, header, sizeof header);
    memcpy(table + sizeof header, fsst->symbols, count * PN_FSST_SYMBOL_SIZE);
    memcpy(table + sizeof header + count * PN_FSST_SYMBOL_SIZE, fsst->lengths, count);
}
