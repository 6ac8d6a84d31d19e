/* An edge's output is the least number below it, less the least number below its node. So where
 * the terms are numbered in their order, no node has a final output, and equal endings have equal
 * nodes. */
#include "write/index/text/fst_writer.h"

#include "base/crc32c.h"
#include "index/text/format.h"

enum {
    TAIL_BITS = 15,
    MOST_NODE_BYTES = 256 * (1 + 4 + 8) + PN_FST_TABLE_SIZE /* labels, outputs and deltas */
};

typedef struct edge {
    uint64_t target;
    uint32_t output; /* until its node is written, the least number below it */
    uint8_t label;
} edge;

typedef struct open_node {
    uint32_t first_edge;
    uint32_t least;  /* of the numbers below it so far, its own included */
    uint32_t number; /* its own, if it is final */
    uint8_t label;   /* of the edge to it */
    bool is_final;
} open_node;

typedef struct tail {
    uint64_t key, address;
} tail;

static size_t width_of(uint64_t value) {
    return value ? (size_t)(71 - __builtin_clzll(value)) / 8 : 0;
}

static uint8_t *put_number(uint8_t *to, uint64_t value, size_t width) {
    memcpy(to, &value, sizeof value);
    return to + width;
}

static uint64_t delta_of(const edge *one, uint64_t start) {
    return one->target ? start - one->target : 0;
}

/* For a node that is not final, whose one edge therefore has no output. */
static uint8_t *put_link(uint8_t *to, uint64_t start, const edge *one) {
    const char *common = one->label ? strchr(PN_FST_LABELS, one->label) : NULL;
    const bool is_next = one->target == start - 1;
    if (!is_next) {
        const size_t width = width_of(delta_of(one, start) | 1);
        to = put_number(to, delta_of(one, start), width);
        *to++ = (uint8_t)(width << 4);
    }
    if (!common) *to++ = one->label;
    *to = (uint8_t)(PN_FST_ONE_EDGE | (is_next ? PN_FST_TO_NEXT : 0) |
                    (common ? common - PN_FST_LABELS + 1 : 0));
    return to + 1;
}

/* UTF-8 does not use all bytes, so `count` is below 256. */
static uint8_t *put_branch(uint8_t *to, uint64_t start, const edge *edges, size_t count,
                           bool is_final, uint32_t final_output) {
    uint64_t deltas = 1, outputs = final_output;
    for (size_t i = 0; i < count; i++) {
        deltas |= delta_of(&edges[i], start);
        outputs |= edges[i].output;
    }
    const size_t delta_width = width_of(deltas), output_width = width_of(outputs);
    if (is_final) to = put_number(to, final_output, output_width);
    for (size_t i = count; i--;) to = put_number(to, edges[i].output, output_width);
    for (size_t i = count; i--;) to = put_number(to, delta_of(&edges[i], start), delta_width);
    for (size_t i = count; i--;) *to++ = edges[i].label;
    if (count > PN_FST_MOST_WITHOUT_TABLE) {
        memset(to, UINT8_MAX, PN_FST_TABLE_SIZE);
        for (size_t i = 0; i < count; i++) to[edges[i].label] = (uint8_t)i;
        to += PN_FST_TABLE_SIZE;
    }
    *to++ = (uint8_t)(delta_width << 4 | output_width);
    if (count > PN_FST_STATE_MASK) *to++ = (uint8_t)count;
    *to = (uint8_t)((is_final ? PN_FST_FINAL : 0) | (count > PN_FST_STATE_MASK ? 0 : count));
    return to + 1;
}

/* Takes the node's edges. The root must come last, so it is never shared. */
static pennon_status write_node(pn_fst_writer *self, open_node node, bool is_root,
                                uint64_t *address, pennon_error *error) {
    const size_t count = self->edges.size / sizeof(edge) - node.first_edge;
    *address = 0;
    if (count == 0) return PENNON_OK;
    self->edges.size = node.first_edge * sizeof(edge);
    edge *edges = (edge *)pn_buffer_end(&self->edges);
    for (size_t i = 0; i < count; i++) edges[i].output -= node.least;
    const bool is_tail = count == 1 && edges->output == node.is_final;
    const uint64_t key = edges->target << 9 | (uint64_t)node.is_final << 8 | edges->label;
    tail *known = (tail *)self->tails.data + (key * 0x9e3779b97f4a7c15 >> (64 - TAIL_BITS));
    if (is_tail && !is_root && known->address && known->key == key) {
        *address = known->address;
        return PENNON_OK;
    }
    PN_TRY(pn_buffer_reserve(&self->bytes, MOST_NODE_BYTES, error));
    uint8_t *to = pn_buffer_end(&self->bytes);
    to = count == 1 && !node.is_final
             ? put_link(to, self->bytes.size, edges)
             : put_branch(to, self->bytes.size, edges, count, node.is_final,
                          node.is_final ? node.number - node.least : 0);
    self->bytes.size = (size_t)(to - self->bytes.data);
    *address = self->bytes.size - 1;
    if (is_tail) *known = (tail){key, *address};
    return PENNON_OK;
}

/* Writes the nodes that lie more than `depth` bytes along the last term. */
static pennon_status close_path(pn_fst_writer *self, size_t depth, pennon_error *error) {
    const open_node *path = (const open_node *)self->path.data;
    for (size_t at = self->path.size / sizeof *path - 1; at > depth; at--) {
        edge one = {.output = path[at].least, .label = path[at].label};
        PN_TRY(write_node(self, path[at], false, &one.target, error));
        PN_TRY(pn_buffer_append(&self->edges, &one, sizeof one, error));
    }
    self->path.size = (depth + 1) * sizeof *path;
    return PENNON_OK;
}

static pennon_status start(pn_fst_writer *self, pennon_error *error) {
    const uint64_t header[] = {PN_FST_VERSION, 0};
    PN_TRY(pn_buffer_append(&self->bytes, header, sizeof header, error));
    PN_TRY(pn_buffer_append_zeros(&self->path, sizeof(open_node), error));
    return pn_buffer_append_zeros(&self->tails, sizeof(tail) << TAIL_BITS, error);
}

pennon_status pn_fst_writer_add(pn_fst_writer *self, pn_bytes term, uint32_t number,
                                pennon_error *error) {
    if (self->count == 0) PN_TRY(start(self, error));
    const open_node *last = (const open_node *)self->path.data + 1;
    const size_t most = pn_min(term.size, self->path.size / sizeof *last - 1);
    size_t shared = 0;
    while (shared < most && last[shared].label == term.data[shared]) shared++;
    PN_TRY(close_path(self, shared, error));
    PN_TRY(pn_buffer_resize(&self->path, (term.size + 1) * sizeof *last, error));
    open_node *path = (open_node *)self->path.data;
    const uint32_t first_edge = (uint32_t)(self->edges.size / sizeof(edge));
    for (size_t i = 1; i <= shared; i++) path[i].least = (uint32_t)pn_min(path[i].least, number);
    for (size_t i = shared; i < term.size; i++)
        path[i + 1] = (open_node){first_edge, number, .label = term.data[i]};
    path[term.size].is_final = true;
    path[term.size].number = number;
    self->count++;
    self->term_bytes += term.size;
    return PENNON_OK;
}

static pennon_status write_root(pn_fst_writer *self, uint64_t *address, pennon_error *error) {
    enum { EMPTY_ROOT_BYTES = 3 }; /* its sizes, its count and its state are all 0 */
    if (self->count) {
        PN_TRY(close_path(self, 0, error));
        return write_node(self, *(const open_node *)self->path.data, true, address, error);
    }
    PN_TRY(start(self, error));
    *address = self->bytes.size + EMPTY_ROOT_BYTES - 1;
    return pn_buffer_append_zeros(&self->bytes, EMPTY_ROOT_BYTES, error);
}

static pennon_status finish(pn_fst_writer *self, pennon_error *error) {
    uint64_t footer[2] = {self->count};
    PN_TRY(write_root(self, &footer[1], error));
    PN_TRY(pn_buffer_append(&self->bytes, footer, sizeof footer, error));
    const uint32_t sum = pn_crc32c(0, self->bytes.data, self->bytes.size);
    const uint32_t masked = (sum >> 15 | sum << 17) + 0xa282ead8; /* as Snappy's frames have it */
    return pn_buffer_append(&self->bytes, &masked, sizeof masked, error);
}

pennon_status pn_fst_writer_save(pn_fst_writer *self, pn_index_build *build, const char *name,
                                 pennon_error *error) {
    const pn_field fields[] = {{.name = PN_TEXT_FST_BYTES, .type.id = PN_LARGE_BINARY},
                               {.name = PN_TEXT_NEXT_ID, .type.id = PN_UINT32},
                               {.name = PN_TEXT_TOTAL_LENGTH, .type.id = PN_UINT64}};
    PN_TRY(finish(self, error));
    const pn_bytes values[] = {pn_buffer_bytes(&self->bytes),
                               {(const uint8_t *)&self->count, sizeof self->count},
                               {(const uint8_t *)&self->term_bytes, sizeof self->term_bytes}};
    pn_index_writer *file;
    PN_TRY(pn_index_writer_open(build, name, fields, PN_COUNT(fields), &file, error));
    pennon_status status = pn_index_writer_append_row(file, values, error);
    if (status == PENNON_OK) status = pn_index_writer_finish(file, error);
    pn_index_writer_close(file);
    return status;
}

void pn_fst_writer_release(pn_fst_writer *self) {
    pn_buffer_release(&self->bytes);
    pn_buffer_release(&self->path);
    pn_buffer_release(&self->edges);
    pn_buffer_release(&self->tails);
}
