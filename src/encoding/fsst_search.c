/* A symbol *fits* a needle at the places where the two agree wherever they overlap:
 *
 *   needle      special
 *   symbol   ly sp         fits at -3
 *   symbol        ec       fits at 2
 *
 * However a string was compressed, some code covers each byte of a needle that it holds. Either
 * that code also covers the next byte, or the next code starts with it. The byte for which this is
 * the rarest is the *pivot*, and such codes are looked for with vector instructions. From each hit
 * the neighbouring codes are then followed in both directions, as in Shift-And: a word has a bit
 * for each place that is still possible. */
#include "encoding/fsst_search.h"

#include "base/alloc.h"
#include "encoding/kernels.h"
#include "encoding/variable.h"

enum {
    ESCAPE = PN_FSST_ESCAPE,
    ORIGIN = PN_FSST_SYMBOL_SIZE - 1, /* the bit of place 0 */
    LONGEST_NEEDLE = 48,              /* so that a symbol's places fit a word */
    FEWEST_CODES = 512,               /* that repay preparing for a symbol table */
    SAMPLED_CODES = 4096,
    STRETCH = 64 * 64, /* of codes that are marked at once */
    /* In the time that decoding and testing one code takes. */
    HIT_COST = 16,
    FIND_COST = 40,
    CODES_MARKED = 12,
    LONGEST_PAUSE = 64, /* in calls, after the search has cost more than it saved */
};

typedef struct matcher {
    pn_needle needle;
    uint64_t byte_fits[256];
    /* The rest depends on the symbol table. */
    uint64_t code_fits[256];
    size_t pivot;
    uint64_t frequency; /* of its hits, as a sample suggests; 0 if it is anchored */
    pn_pair_sets sets;
    bool is_outermost[256]; /* if it is anchored: the codes that can be at that end of a match */
} matcher;

typedef struct group {
    const matcher *first, *end;
    const matcher *lead; /* the one with the fewest hits, which alone goes through all strings */
} group;

struct pn_fsst_search {
    const pn_array *target;
    pn_fsst prepared;    /* the table that the matchers are prepared for */
    const pn_fsst *same; /* one of this read that is known to be the same */
    size_t pause, next_pause;
    pn_buffer found, picks;
    size_t count;
    matcher matchers[];
};

/* The strings of one call. Positions count from their first code. */
typedef struct haystack {
    const pn_decode_kernels *kernels;
    const uint8_t *lengths;
    const uint8_t *codes;
    const uint8_t *offsets;
    size_t width, origin, rows, size;
    uint8_t *found;
    size_t cost;
} haystack;

typedef struct sample {
    size_t size;
    uint64_t counts[256]; /* of each code */
} sample;

typedef struct span {
    size_t start, end;
} span;

static uint64_t place(size_t at) { return (uint64_t)1 << (ORIGIN + at); }

static bool is_anchored(const matcher *m) { return m->needle.at_start || m->needle.at_end; }

static pn_needle shortened(pn_needle needle) {
    if (needle.text.size <= LONGEST_NEEDLE) return needle;
    needle.at_end &= !needle.at_start;
    if (needle.at_end) needle.text.data += needle.text.size - LONGEST_NEEDLE;
    needle.text.size = LONGEST_NEEDLE;
    return needle;
}

static void fit_bytes(matcher *m) {
    const pn_bytes text = m->needle.text;
    const uint64_t before = m->needle.at_start ? 0 : place(0) - 1;
    const uint64_t after = m->needle.at_end ? 0 : ~(place(text.size) - 1);
    for (size_t byte = 0; byte < 256; byte++) m->byte_fits[byte] = before | after;
    for (size_t at = 0; at < text.size; at++) m->byte_fits[text.data[at]] |= place(at);
}

pennon_status pn_fsst_search_create(const pn_needles *needles, pn_memory *memory,
                                    pn_fsst_search **out, pennon_error *error) {
    pn_fsst_search *search = *out = pn_calloc(1, sizeof **out + needles->count * sizeof(matcher));
    if (!search) return pn_out_of_memory(error);
    search->found.memory = search->picks.memory = memory;
    search->count = needles->count;
    for (size_t i = 0; i < needles->count; i++) {
        search->matchers[i].needle = shortened(needles->needle[i]);
        fit_bytes(&search->matchers[i]);
    }
    return PENNON_OK;
}

void pn_fsst_search_close(pn_fsst_search *search) {
    if (!search) return;
    pn_buffer_release(&search->found);
    pn_buffer_release(&search->picks);
    pn_free(search);
}

void pn_fsst_search_begin(pn_fsst_search *search, const pn_array *target) {
    search->target = target;
    search->same = NULL;
}

static void fit_codes(matcher *m, const pn_fsst *fsst) {
    for (size_t code = 0; code < 256; code++) {
        uint64_t fits = UINT64_MAX;
        for (size_t i = 0; i < fsst->lengths[code]; i++)
            fits &= m->byte_fits[fsst->symbols[code] >> i * 8 & 0xff] >> i;
        m->code_fits[code] = fits;
    }
}

/* The places at which a code fits and covers byte `at`. */
static uint64_t covering(const matcher *m, const uint8_t *lengths, size_t code, size_t at) {
    return m->code_fits[code] & (place(at + 1) - (place(at + 1) >> lengths[code]));
}

/* Which of the sets for a pivot a code is in. */
typedef struct role {
    bool is_alone, is_first, is_second;
} role;

/* An escaped byte stands among the codes as itself, and the escape before it fits anywhere. */
static role role_of(const matcher *m, const uint8_t *lengths, size_t code, size_t pivot) {
    const uint64_t places = covering(m, lengths, code, pivot);
    const uint64_t ending_there = place(pivot + 1) >> lengths[code];
    const bool is_last = pivot + 1 == m->needle.text.size;
    const bool ends_there = (places & ending_there) != 0 || code == m->needle.text.data[pivot];
    return (role){.is_alone = (places & ~ending_there) != 0 || (ends_there && is_last),
                  .is_first = ends_there,
                  .is_second = (m->code_fits[code] & place(pivot + 1)) != 0};
}

static uint64_t frequency_of(const matcher *m, const uint8_t *lengths, size_t pivot,
                             const sample *seen) {
    uint64_t alone = 0, first = 0, second = 0;
    for (size_t code = 0; code < 256; code++) {
        const role in = role_of(m, lengths, code, pivot);
        alone += in.is_alone * seen->counts[code];
        first += in.is_first * seen->counts[code];
        second += in.is_second * seen->counts[code];
    }
    return alone * seen->size + first * second;
}

static void choose_pivot(matcher *m, const uint8_t *lengths, const sample *seen) {
    m->frequency = UINT64_MAX;
    for (size_t at = 0; at < m->needle.text.size; at++) {
        const uint64_t frequency = frequency_of(m, lengths, at, seen);
        if (frequency >= m->frequency) continue;
        m->frequency = frequency;
        m->pivot = at;
    }
    for (size_t code = 0; code < 256; code++) {
        const role in = role_of(m, lengths, code, m->pivot);
        pn_bit_put(m->sets.alone, code, in.is_alone);
        pn_bit_put(m->sets.first, code, in.is_first);
        pn_bit_put(m->sets.second, code, in.is_second);
    }
}

static void find_outermost(matcher *m, const uint8_t *lengths) {
    const pn_bytes text = m->needle.text;
    for (size_t code = 0; code < 256; code++) {
        const uint64_t at = m->needle.at_start ? place(0) : place(text.size) >> lengths[code];
        m->is_outermost[code] = (m->code_fits[code] & at) != 0;
    }
    if (!m->needle.at_start) m->is_outermost[text.data[text.size - 1]] = true; /* as a literal */
}

static void prepare(pn_fsst_search *search, const pn_fsst *fsst, const haystack *in) {
    sample seen = {.size = pn_min(in->size, SAMPLED_CODES)};
    for (size_t at = 0; at < seen.size; at++) seen.counts[in->codes[at]]++;
    for (matcher *m = search->matchers; m < search->matchers + search->count; m++) {
        fit_codes(m, fsst);
        if (is_anchored(m)) find_outermost(m, fsst->lengths);
        if (!is_anchored(m)) choose_pivot(m, fsst->lengths, &seen);
    }
    search->prepared = *fsst;
}

static bool is_prepared_for(pn_fsst_search *search, const pn_fsst *fsst) {
    const pn_fsst *own = &search->prepared;
    if (fsst != search->same) {
        const bool is_same = own->compressed &&
                             memcmp(own->lengths, fsst->lengths, sizeof own->lengths) == 0 &&
                             memcmp(own->symbols, fsst->symbols, sizeof own->symbols) == 0;
        search->same = is_same ? fsst : NULL;
    }
    return search->same != NULL;
}

/* Whether the codes reach the needle's end, if the first is at one of `places`. */
static bool reaches_end(const matcher *m, const haystack *in, span codes, uint64_t places) {
    for (size_t at = codes.start; places && at < codes.end; at++) {
        const uint8_t code = in->codes[at];
        if (code != ESCAPE) {
            places = (places & m->code_fits[code]) << in->lengths[code];
        } else if (++at < codes.end) {
            places = (places & m->byte_fits[in->codes[at]]) << 1;
        }
        if (places >= place(m->needle.text.size)) return true;
    }
    return false;
}

/* How many bytes of 255 come just before `at`, up to 2. After one, the code at `at` is a literal.
 * After more, only the start of the string could tell, so the string is left to the decoder. */
static size_t escapes_before(const haystack *in, size_t start, size_t at) {
    if (at == start || in->codes[at - 1] != ESCAPE) return 0;
    return at - 1 == start || in->codes[at - 2] != ESCAPE ? 1 : 2;
}

/* Whether the codes reach back to the needle's start, if they end at one of `places`. */
static bool reaches_start(const matcher *m, const haystack *in, span codes, uint64_t places) {
    for (size_t at = codes.end; !(places & (place(1) - 1));) {
        if (!places || at == codes.start) return false;
        const uint8_t code = in->codes[--at];
        const size_t escapes = escapes_before(in, codes.start, at);
        if (escapes > 1) return true;
        places = escapes ? places >> 1 & m->byte_fits[code]
                         : places >> in->lengths[code] & m->code_fits[code];
        at -= escapes;
    }
    return true;
}

static bool lies_around(const matcher *m, const haystack *in, span string, size_t hit) {
    const size_t escapes = escapes_before(in, string.start, hit), at = hit - escapes;
    if (escapes > 1) return true;
    const uint64_t places =
        escapes ? place(m->pivot) : covering(m, in->lengths, in->codes[hit], m->pivot);
    return reaches_end(m, in, (span){at, string.end}, places) &&
           reaches_start(m, in, (span){string.start, at}, places);
}

/* Lists the hits among at most STRETCH codes from `first` on, counted from there. Most words of
 * marks have none, so those that have are found first, without a branch. */
PN_INLINE size_t list_hits(const matcher *m, const haystack *in, size_t first, size_t end,
                           uint32_t *hits) {
    const size_t size = pn_min(end - first, STRETCH), words = pn_div_up(size, 64);
    uint64_t marks[STRETCH / 64], marked = 0;
    in->kernels->mark_pairs(in->codes + first, size, &m->sets, marks);
    marks[words - 1] &= UINT64_MAX >> (words * 64 - size);
    for (size_t w = words; w-- > 0;) marked = marked * 2 + (marks[w] != 0);
    size_t count = 0;
    for (; marked; marked &= marked - 1) {
        const size_t w = (size_t)__builtin_ctzll(marked);
        for (uint64_t left = marks[w]; left; left &= left - 1)
            hits[count++] = (uint32_t)(w * 64 + (size_t)__builtin_ctzll(left));
    }
    return count;
}

static bool may_hold(const matcher *m, haystack *in, span string) {
    if (m->needle.at_start) return reaches_end(m, in, string, place(0));
    if (m->needle.at_end) return reaches_start(m, in, string, place(m->needle.text.size));
    uint32_t hits[STRETCH];
    for (size_t first = string.start; first < string.end; first += STRETCH) {
        for (size_t i = 0, count = list_hits(m, in, first, string.end, hits); i < count; i++) {
            if (lies_around(m, in, string, first + hits[i])) return true;
            in->cost += HIT_COST;
        }
    }
    return false;
}

PN_INLINE span string_at(const haystack *in, size_t width, size_t row) {
    return (span){pn_uint_at(in->offsets, width, row) - in->origin,
                  pn_uint_at(in->offsets, width, row + 1) - in->origin};
}

/* For a string in which the lead has a hit. That is likely to be true, so the others go first. */
static void judge(const group *of, haystack *in, size_t row, span string) {
    in->cost += HIT_COST;
    for (const matcher *m = of->first; m < of->end; m++) {
        if (m != of->lead && !may_hold(m, in, string)) return;
    }
    if (!may_hold(of->lead, in, string)) return;
    pn_bit_put(in->found, row, true);
    in->cost += FIND_COST + string.end - string.start;
}

/* The rows of many hits are found before any is judged, so that those searches overlap. */
PN_INLINE void judge_by_hits(const group *of, haystack *in, size_t width) {
    uint32_t hits[STRETCH];
    size_t judged = SIZE_MAX;
    in->cost += in->size / CODES_MARKED;
    for (size_t first = 0; first < in->size; first += STRETCH) {
        const size_t count = list_hits(of->lead, in, first, in->size, hits);
        for (size_t i = 0; i < count; i++)
            hits[i] = (uint32_t)pn_count_up_to(in->offsets + width, width, in->rows,
                                               in->origin + first + hits[i]);
        for (size_t i = 0; i < count; judged = hits[i++]) {
            if (hits[i] != judged) judge(of, in, hits[i], string_at(in, width, hits[i]));
        }
    }
}

/* For an empty string this looks at some neighbour's code, which does no harm. */
PN_INLINE uint64_t mark_ends(const matcher *m, const haystack *in, size_t width, size_t first,
                             size_t count) {
    const size_t back = !m->needle.at_start;
    const uint8_t *offsets = in->offsets + (first + back) * width;
    const size_t origin = in->origin + back;
    uint64_t marks = 0;
#pragma GCC unroll 4
    for (size_t i = count; i-- > 0;) {
        const size_t at = pn_max(pn_uint_at(offsets, width, i), origin) - origin;
        marks = marks * 2 + m->is_outermost[in->codes[at]];
    }
    return marks;
}

PN_INLINE void judge_by_ends(const group *of, haystack *in, size_t width) {
    in->cost += in->rows;
    for (size_t first = 0; first < in->rows; first += 64) {
        uint64_t marks = mark_ends(of->lead, in, width, first, pn_min(in->rows - first, 64));
        for (; marks; marks &= marks - 1) {
            const size_t row = first + (size_t)__builtin_ctzll(marks);
            judge(of, in, row, string_at(in, width, row));
        }
    }
}

static void search_group(const group *of, haystack *in) {
    if (is_anchored(of->lead)) {
        if (in->width == 4) judge_by_ends(of, in, 4);
        if (in->width == 8) judge_by_ends(of, in, 8);
    } else {
        if (in->width == 4) judge_by_hits(of, in, 4);
        if (in->width == 8) judge_by_hits(of, in, 8);
    }
}

static group group_from(const matcher *first, const matcher *end) {
    group found = {first, first + 1, first};
    for (; found.end < end && !found.end->needle.starts_group; found.end++) {
        if (found.end->frequency < found.lead->frequency) found.lead = found.end;
    }
    return found;
}

static haystack haystack_of(const pn_fsst *fsst, pn_strings strings, pn_rows rows) {
    const size_t width = strings.offset_width;
    const uint8_t *offsets = strings.offsets + rows.first * width;
    const size_t origin = pn_uint_at(offsets, width, 0);
    return (haystack){.kernels = pn_decoders(),
                      .lengths = fsst->lengths,
                      .codes = strings.bytes + origin,
                      .offsets = offsets,
                      .width = width,
                      .origin = origin,
                      .rows = rows.count,
                      .size = pn_uint_at(offsets, width, rows.count) - origin};
}

static pennon_status find_rows(pn_fsst_search *search, haystack *in, pn_rows *rows,
                               pennon_error *error) {
    const size_t padded = pn_round_up(rows->count, 64);
    PN_TRY(pn_buffer_reset(&search->found, padded / 8, error));
    PN_TRY(pn_buffer_reset(&search->picks, padded * sizeof(uint32_t), error));
    in->found = memset(search->found.data, 0, search->found.size);
    for (const matcher *next = search->matchers, *end = next + search->count; next < end;) {
        const group one = group_from(next, end);
        search_group(&one, in);
        next = one.end;
    }
    uint32_t *picks = (uint32_t *)search->picks.data;
    *rows = (pn_rows){rows->first, pn_bitmap_positions(in->found, padded, picks), picks};
    return PENNON_OK;
}

pennon_status pn_fsst_search_run(pn_fsst_search *search, const pn_array *to, const pn_fsst *fsst,
                                 pn_strings strings, pn_rows *rows, pennon_error *error) {
    if (to != search->target || rows->count > UINT32_MAX) return PENNON_OK;
    if (search->pause) {
        search->pause--;
        return PENNON_OK;
    }
    haystack in = haystack_of(fsst, strings, *rows);
    if (!is_prepared_for(search, fsst)) {
        if (in.size < FEWEST_CODES) return PENNON_OK;
        prepare(search, fsst, &in);
    }
    PN_TRY(find_rows(search, &in, rows, error));
    search->next_pause = in.cost > in.size ? pn_min(2 * search->next_pause + 1, LONGEST_PAUSE) : 0;
    search->pause = search->next_pause / 2;
    return PENNON_OK;
}
