/* format.h draws the FST. Every edge leads to a lower address, so no walk can loop. */
#include "index/text/token_set.h"

#include "file/ranged.h"
#include "index/text/format.h"

/* State, count, sizes and table; a label, a delta and an output for each edge; a final output. */
enum { LARGEST_NODE = 3 + PN_FST_TABLE_SIZE + 256 * (1 + 8 + 8) + 8 };

/* In each of its arrays, edge 0 comes last. */
typedef struct node {
    size_t count;
    bool is_final, leads_to_next;
    size_t delta_width, output_width;
    const uint8_t *labels, *deltas, *outputs;
    uint64_t final_output;
    uint64_t lowest;
    bool is_malformed;
} node;

typedef struct walker {
    const pn_token_set *set;
    const pn_fuzzy *wanted;
    pn_token_fn visit;
    void *user;
    /* The bytes from address `first` on. Of a stored FST they are a window, which moves down. */
    const uint8_t *bytes;
    uint64_t first;
    const pn_stored_fst *stored;
    uint64_t steps_left; /* a few nodes can make up any number of paths */
    uint8_t path[PN_MOST_FUZZY_BYTES];
} walker;

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "its set of tokens is malformed");
}

static pennon_status read_root(const uint8_t *header, const uint8_t *footer, uint64_t size,
                               uint64_t *out, pennon_error *error) {
    const uint64_t version = pn_load(header, 8);
    if (version != PN_FST_VERSION)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "its tokens are in an FST of version %" PRIu64, version);
    *out = pn_load(footer + 8, 8);
    return *out < size - PN_FST_FOOTER_SIZE ? PENNON_OK : malformed(error);
}

pennon_status pn_token_set_of_fst(pn_bytes fst, uint64_t count, pn_token_set *out,
                                  pennon_error *error) {
    if (fst.size < PN_FST_HEADER_SIZE + PN_FST_FOOTER_SIZE) return malformed(error);
    *out = (pn_token_set){count, .nodes = {fst.data, fst.size - PN_FST_FOOTER_SIZE}};
    return read_root(fst.data, fst.data + out->nodes.size, fst.size, &out->root, error);
}

/* The next `size` bytes downwards. Up to 8 may be read even if there are none. */
static const uint8_t *take(const walker *self, node *in, size_t size) {
    in->is_malformed |= in->lowest < pn_max(self->first, PN_FST_HEADER_SIZE) + size;
    if (in->is_malformed) return self->bytes;
    in->lowest -= size;
    return self->bytes + (in->lowest - self->first);
}

static pennon_status read_node(const walker *self, uint64_t address, node *out,
                               pennon_error *error) {
    *out = (node){.is_final = address == 0, .lowest = address + 1};
    if (address == 0) return PENNON_OK;
    const uint8_t state = *take(self, out, 1), low = state & PN_FST_STATE_MASK;
    const bool has_one = state & PN_FST_ONE_EDGE;
    if (has_one) {
        out->count = 1;
        out->labels = low ? (const uint8_t *)&PN_FST_LABELS[low - 1] : take(self, out, 1);
        out->leads_to_next = state & PN_FST_TO_NEXT;
    } else {
        out->is_final = state & PN_FST_FINAL;
        out->count = low ? low : *take(self, out, 1);
        if (!low && out->count == 1) out->count = 256;
    }
    const uint8_t sizes = out->leads_to_next ? 0 : *take(self, out, 1);
    out->delta_width = sizes >> 4;
    out->output_width = sizes & 15;
    if (out->delta_width > 8 || out->output_width > 8) return malformed(error);
    if (out->count > PN_FST_MOST_WITHOUT_TABLE) take(self, out, PN_FST_TABLE_SIZE);
    if (!has_one) out->labels = take(self, out, out->count);
    out->deltas = take(self, out, out->count * out->delta_width);
    out->outputs = take(self, out, out->count * out->output_width);
    if (out->is_final)
        out->final_output = pn_load(take(self, out, out->output_width), out->output_width);
    return out->is_malformed ? malformed(error) : PENNON_OK;
}

/* Along the edge at `slot` of the node's arrays. */
static pennon_status follow(const node *from, size_t slot, uint64_t *address, uint64_t *value,
                            pennon_error *error) {
    const uint64_t delta =
        from->leads_to_next ? 1
                            : pn_load(from->deltas + slot * from->delta_width, from->delta_width);
    if (delta > from->lowest) return malformed(error);
    *address = delta ? from->lowest - delta : 0;
    *value += pn_load(from->outputs + slot * from->output_width, from->output_width);
    return PENNON_OK;
}

static pennon_status report(const walker *self, pn_bytes token, uint64_t number,
                            pennon_error *error) {
    if (number >= self->set->count) return malformed(error);
    return self->visit(self->user, token, number, error);
}

static pennon_status move_window(walker *self, uint64_t address, uint8_t window[2 * LARGEST_NODE],
                                 pennon_error *error) {
    const bool has_node =
        self->bytes && (self->first == 0 || address >= self->first + LARGEST_NODE);
    if (has_node || address == 0) return PENNON_OK;
    const size_t size = pn_min(address + 1, 2 * LARGEST_NODE);
    self->bytes = window;
    self->first = address + 1 - size;
    return pn_read_part(self->stored->reader, self->stored->extent, self->first, size, window,
                        error);
}

static pennon_status look_up(walker *self, uint8_t *window, pennon_error *error) {
    const pn_bytes token = self->wanted->token;
    uint64_t address = self->set->root, value = 0;
    node at;
    for (size_t i = 0;; i++) {
        if (self->stored) PN_TRY(move_window(self, address, window, error));
        PN_TRY(read_node(self, address, &at, error));
        if (i == token.size) break;
        const uint8_t *label = at.count ? memchr(at.labels, token.data[i], at.count) : NULL;
        if (!label) return PENNON_OK;
        PN_TRY(follow(&at, (size_t)(label - at.labels), &address, &value, error));
    }
    return at.is_final ? report(self, token, value + at.final_output, error) : PENNON_OK;
}

static pennon_status walk(walker *self, uint64_t address, uint64_t value, size_t depth,
                          const pn_fuzzy_state *state, pennon_error *error) {
    if (self->steps_left-- == 0) return malformed(error);
    node at;
    PN_TRY(read_node(self, address, &at, error));
    if (at.is_final && pn_fuzzy_accepts(self->wanted, state))
        PN_TRY(report(self, (pn_bytes){self->path, depth}, value + at.final_output, error));
    for (size_t slot = at.count; slot-- > 0;) {
        pn_fuzzy_state next = *state;
        if (!pn_fuzzy_step(self->wanted, &next, at.labels[slot])) continue;
        uint64_t sum = value;
        self->path[depth] = at.labels[slot];
        PN_TRY(follow(&at, slot, &address, &sum, error));
        PN_TRY(walk(self, address, sum, depth + 1, &next, error));
    }
    return PENNON_OK;
}

static pennon_status match_listed(const walker *self, pennon_error *error) {
    const pn_vocabulary *listed = &self->set->listed;
    if (self->wanted->distance == 0) {
        const pn_text_term *term = pn_vocabulary_find(listed, self->wanted->token);
        return term ? report(self, term->token, term->number, error) : PENNON_OK;
    }
    for (size_t i = 0; i < listed->count; i++) {
        if (pn_fuzzy_matches(self->wanted, listed->terms[i].token))
            PN_TRY(report(self, listed->terms[i].token, listed->terms[i].number, error));
    }
    return PENNON_OK;
}

pennon_status pn_token_set_match(const pn_token_set *set, const pn_fuzzy *wanted, pn_token_fn visit,
                                 void *user, pennon_error *error) {
    walker self = {
        set,  wanted,          visit,
        user, set->nodes.data, .steps_left = pn_times(set->count + 1, PN_MOST_FUZZY_BYTES)};
    if (set->nodes.size == 0) return match_listed(&self, error);
    if (wanted->distance == 0) return look_up(&self, NULL, error);
    pn_fuzzy_state start;
    pn_fuzzy_start(wanted, &start);
    return walk(&self, set->root, 0, 0, &start, error);
}

/* A node on the way to a token. Tokens can be of any length, so these are not on the C stack. */
typedef struct stop {
    node at;
    uint64_t value;
    size_t edges_left;
} stop;

/* Every path ends in a token, so their number bounds the walk. */
static pennon_status enter(walker *self, uint64_t address, uint64_t value, pn_bytes token,
                           pn_buffer *stops, pennon_error *error) {
    stop next = {.value = value};
    PN_TRY(read_node(self, address, &next.at, error));
    next.edges_left = next.at.count;
    for (size_t slot = 1; slot < next.at.count; slot++) {
        if (next.at.labels[slot - 1] <= next.at.labels[slot]) return malformed(error);
    }
    if (next.at.is_final ? self->steps_left-- == 0 : token.size && !next.at.count)
        return malformed(error);
    if (next.at.is_final) PN_TRY(report(self, token, value + next.at.final_output, error));
    return pn_buffer_append(stops, &next, sizeof next, error);
}

static pennon_status walk_all(walker *self, pn_buffer *stops, pn_buffer *token,
                              pennon_error *error) {
    PN_TRY(enter(self, self->set->root, 0, pn_bytes_of(""), stops, error));
    while (stops->size) {
        stop *last = (stop *)pn_buffer_end(stops) - 1;
        if (last->edges_left == 0) {
            stops->size -= sizeof *last;
            continue;
        }
        const size_t slot = --last->edges_left;
        uint64_t address, value = last->value;
        PN_TRY(follow(&last->at, slot, &address, &value, error));
        token->size = stops->size / sizeof *last - 1;
        PN_TRY(pn_buffer_append(token, &last->at.labels[slot], 1, error));
        PN_TRY(enter(self, address, value, pn_buffer_bytes(token), stops, error));
    }
    return PENNON_OK;
}

pennon_status pn_token_set_each(const pn_token_set *set, pn_token_fn visit, void *user,
                                pennon_error *error) {
    walker self = {set, NULL, visit, user, set->nodes.data, .steps_left = set->count};
    for (size_t i = 0; i < set->listed.count; i++)
        PN_TRY(report(&self, set->listed.terms[i].token, set->listed.terms[i].number, error));
    pn_buffer stops = {0}, token = {0};
    const pennon_status status =
        set->nodes.size ? walk_all(&self, &stops, &token, error) : PENNON_OK;
    pn_buffer_release(&stops);
    pn_buffer_release(&token);
    return status;
}

pennon_status pn_stored_fst_find(const pn_stored_fst *fst, pn_bytes token, pn_token_fn visit,
                                 void *user, pennon_error *error) {
    const uint64_t size = fst->extent.size;
    if (size < PN_FST_HEADER_SIZE + PN_FST_FOOTER_SIZE) return malformed(error);
    uint8_t header[PN_FST_HEADER_SIZE], footer[PN_FST_FOOTER_SIZE], window[2 * LARGEST_NODE] = {0};
    PN_TRY(pn_read_part(fst->reader, fst->extent, 0, sizeof header, header, error));
    PN_TRY(
        pn_read_part(fst->reader, fst->extent, size - sizeof footer, sizeof footer, footer, error));
    pn_token_set set = {.count = fst->count};
    PN_TRY(read_root(header, footer, size, &set.root, error));
    walker self = {&set, &(pn_fuzzy){.token = token}, visit, user, .stored = fst};
    return look_up(&self, window, error);
}
