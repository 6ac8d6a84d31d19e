/* Nodes join in random order, a batch at a time. While the graph stands still, threads search it
 * for the links of each node of the batch. Then those are added, and the links back, each list by
 * one thread. A batch is small beside the graph, so its nodes lose little by not seeing each other.
 */
#include "write/index/vector/hnsw.h"

#include "base/sort.h"
#include "runtime/parallel.h"
#include "vector/random.h"

enum {
    GRAPH_TO_BATCH = 32,
    LARGEST_BATCH = 4096,
    NODES_IN_A_JOB = 8,
    LISTS_IN_A_JOB = 256,
    UPPER_WIDTH = 8, /* of the beam above a node's own levels */
};

static const pn_field LINK = {"item", PN_NO_FIELD_ID, true, .type = {.id = PN_UINT32}};
static const pn_field DISTANCE = {"item", PN_NO_FIELD_ID, true, .type = {.id = PN_FLOAT32}};

const pn_field pn_graph_fields[PN_GRAPH_COLUMNS] = {
    {PN_GRAPH_NODES, PN_NO_FIELD_ID, true, .type = {.id = PN_UINT32}},
    {PN_GRAPH_LINKS, PN_NO_FIELD_ID, true, .type = {PN_LIST, .child_count = 1, .children = &LINK}},
    {"_distance", PN_NO_FIELD_ID, true, .type = {PN_LIST, .child_count = 1, .children = &DISTANCE}},
};

typedef struct list {
    uint32_t count;
    uint32_t links[];
} list;

typedef struct builder {
    const pn_hnsw_request *request;
    pn_arena arena;
    size_t node_count, links;
    uint8_t *levels; /* of each node: the highest that it is on */
    size_t
        *upper_lists; /* of each node: the number of its list on level 1; the higher ones follow */
    size_t list_size;
    pn_buffer lists; /* those of level 0 first */
    uint32_t entry;
    uint32_t *queue; /* the nodes that are to be linked */
    size_t queued;

    pn_rows batch;
    size_t *first_proposals; /* of each of its nodes, and past the last */
    pn_buffer proposals;     /* a list for each level of each */
    pn_buffer back_links;    /* pn_keyed: from node * PN_MOST_LEVELS + level to `item` */
    size_t back_link_count;
} builder;

static list *list_in(const builder *self, uint8_t *lists, size_t number) {
    return (list *)(lists + number * self->list_size);
}

static list *list_of(const builder *self, size_t level, size_t node) {
    return list_in(self, self->lists.data, level ? self->upper_lists[node] + level - 1 : node);
}

static pn_rows rows_of(const list *links) { return (pn_rows){0, links->count, links->links}; }

static pn_rows links_of(const void *self, size_t level, uint32_t node) {
    return rows_of(list_of(self, level, node));
}

PN_INLINE void prefetch_links(const void *graph, uint32_t node) {
    const builder *self = graph;
    const uint8_t *start = (const uint8_t *)list_of(self, 0, node);
    for (size_t byte = 0; byte < self->list_size; byte += 64) __builtin_prefetch(start + byte);
}

static size_t most_links(const builder *self, size_t level) {
    return level ? self->links : 2 * self->links;
}

/* A list may grow beyond its bound for a while, so that it is pruned less often. */
static size_t room_for_links(const builder *self, size_t level) {
    return most_links(self, level) + pn_div_up(most_links(self, level), 4);
}

/* One thread's means. */
typedef struct worker {
    const builder *graph;
    pn_arena arena;
    pn_ruler ruler;
    pn_walk walk;
    pn_beam near;
    uint32_t *nodes, *places; /* of candidates that are still in the running */
    float *distances;
} worker;

static pennon_status worker_init(worker *work, const builder *graph, pennon_error *error) {
    const pn_code_space *space = graph->request->space;
    const size_t room = pn_max(graph->request->settings.beam_width, room_for_links(graph, 0));
    *work = (worker){graph, .walk = {pn_ruler_measure, .user = &work->ruler}};
    pn_arena *arena = &work->arena;
    work->ruler =
        (pn_ruler){space, .weights = PN_NEW(arena, int16_t, space->codes.width + PN_WEIGHT_GROUP)};
    work->near.visits = PN_NEW(arena, pn_visit, room);
    work->nodes = PN_NEW(arena, uint32_t, room);
    work->places = PN_NEW(arena, uint32_t, room);
    work->distances = PN_NEW(arena, float, room);
    if (!work->ruler.weights || !work->near.visits || !work->nodes || !work->places ||
        !work->distances)
        return pn_out_of_memory(error);
    return PENNON_OK;
}

static pennon_status worker_end(worker *work, pennon_status status) {
    pn_buffer_release(&work->walk.seen);
    pn_arena_release(&work->arena);
    return status;
}

static bool are_twins(const pn_code_space *space, const pn_visit *a, const pn_visit *b) {
    const pn_codes codes = space->codes;
    return a->distance == b->distance &&
           memcmp(codes.data + a->node * codes.width, codes.data + b->node * codes.width,
                  codes.width) == 0;
}

/* Of `count` candidates, keeps those after the first that it does not lead to. */
static size_t drop_shadowed(worker *work, size_t count) {
    const pn_visit *visits = work->near.visits, *chosen = &visits[work->places[0]];
    pn_ruler_place(&work->ruler, chosen->node);
    pn_ruler_measure(&work->ruler, (pn_rows){0, count - 1, work->nodes + 1}, work->distances + 1);
    size_t kept = 0;
    for (size_t i = 1; i < count; i++) {
        const pn_visit *other = &visits[work->places[i]];
        work->places[kept] = work->places[i];
        work->nodes[kept] = other->node;
        kept +=
            work->distances[i] >= other->distance && !are_twins(work->ruler.space, chosen, other);
    }
    return kept;
}

/* From the beam, nearest first, takes each that is nearer to `node` than to any taken before, so
 * that the links lead in all directions. The nearest of the rest then bring them up to `least`. */
static void choose_links(worker *work, uint32_t node, size_t least, size_t most, list *out) {
    pn_visit *visits = work->near.visits;
    size_t count = 0;
    for (uint32_t i = 0; i < work->near.count; i++) {
        visits[i].is_expanded = visits[i].node == node; /* here: it is not to be taken again */
        work->places[count] = i;
        work->nodes[count] = visits[i].node;
        count += !visits[i].is_expanded;
    }
    for (out->count = 0; count && out->count < most; count = drop_shadowed(work, count)) {
        out->links[out->count++] = work->nodes[0];
        visits[work->places[0]].is_expanded = true;
    }
    for (size_t i = 0; i < work->near.count && out->count < least; i++) {
        if (!visits[i].is_expanded) out->links[out->count++] = visits[i].node;
    }
}

static void start_beam(worker *work, uint32_t node, pn_rows from, size_t width) {
    work->near = (pn_beam){work->near.visits, .width = width};
    pn_ruler_place(&work->ruler, node);
    pn_ruler_measure(&work->ruler, from, work->distances);
    for (size_t i = 0; i < from.count; i++)
        pn_beam_insert(&work->near, work->distances[i], from.picks[i]);
}

static void prune(worker *work, size_t level, uint32_t node) {
    list *links = list_of(work->graph, level, node);
    const size_t most = most_links(work->graph, level);
    if (links->count <= most) return;
    start_beam(work, node, rows_of(links), links->count);
    choose_links(work, node, most, most, links);
}

static void propose_links(worker *work, size_t in_batch) {
    const builder *self = work->graph;
    const uint32_t node = self->batch.picks[in_batch];
    const size_t width = self->request->settings.beam_width;
    start_beam(work, node, (pn_rows){0, 1, &self->entry}, pn_min(width, UPPER_WIDTH));
    for (size_t level = self->levels[self->entry] + (size_t)1; level-- > 0;) {
        if (level <= self->levels[node]) work->near.width = width;
        pn_beam_walk(links_of, prefetch_links, self, level, &work->walk, &work->near);
        if (level > self->levels[node]) continue;
        choose_links(work, node, self->links, most_links(self, level),
                     list_in(self, self->proposals.data, self->first_proposals[in_batch] + level));
        pn_ruler_place(&work->ruler, node);
    }
}

static pennon_status propose_some(void *user, size_t job, pennon_error *error) {
    const builder *self = user;
    const size_t first = job * NODES_IN_A_JOB;
    const size_t count = pn_min(self->batch.count - first, NODES_IN_A_JOB);
    worker work;
    pennon_status status = worker_init(&work, self, error);
    if (status == PENNON_OK)
        status = pn_buffer_reset(&work.walk.seen, pn_bitmap_size(self->node_count), error);
    for (size_t i = 0; status == PENNON_OK && i < count; i++) propose_links(&work, first + i);
    PN_TRY(worker_end(&work, status));
    return pn_index_progress_advance(self->request->progress, count, error);
}

/* Makes them the batch's lists, and sorts the links back by the list that they go into. */
static pennon_status accept_proposals(builder *self, pennon_error *error) {
    const size_t room = self->first_proposals[self->batch.count] * most_links(self, 0);
    PN_TRY(pn_buffer_reset(&self->back_links, 2 * room * sizeof(pn_keyed), error));
    pn_keyed *back = (pn_keyed *)self->back_links.data;
    size_t count = 0;
    for (size_t i = 0; i < self->batch.count; i++) {
        const uint32_t node = self->batch.picks[i];
        for (size_t level = 0; level <= self->levels[node]; level++) {
            const list *links =
                list_in(self, self->proposals.data, self->first_proposals[i] + level);
            memcpy(list_of(self, level, node), links, self->list_size);
            for (size_t j = 0; j < links->count; j++)
                back[count++] =
                    (pn_keyed){(uint64_t)links->links[j] * PN_MOST_LEVELS + level, node};
        }
        if (self->levels[node] > self->levels[self->entry]) self->entry = node;
    }
    pn_sort_keyed(back, back + room, count);
    self->back_link_count = count;
    return PENNON_OK;
}

static bool has_link(const list *links, uint32_t node) {
    bool found = false;
    for (size_t i = 0; i < links->count; i++) found |= links->links[i] == node;
    return found;
}

static void add_link(worker *work, size_t level, uint32_t from, uint32_t to) {
    list *links = list_of(work->graph, level, from);
    if (has_link(links, to)) return;
    links->links[links->count++] = to;
    if (links->count == room_for_links(work->graph, level)) prune(work, level, from);
}

/* Those of one list are one job's. */
static size_t first_back_link(const builder *self, size_t job) {
    const pn_keyed *back = (const pn_keyed *)self->back_links.data;
    size_t at = pn_min(job * LISTS_IN_A_JOB, self->back_link_count);
    while (at && at < self->back_link_count && back[at].key == back[at - 1].key) at++;
    return at;
}

static pennon_status link_some_back(void *user, size_t job, pennon_error *error) {
    const builder *self = user;
    const pn_keyed *back = (const pn_keyed *)self->back_links.data;
    worker work;
    const pennon_status status = worker_init(&work, self, error);
    const size_t end = first_back_link(self, job + 1);
    for (size_t i = first_back_link(self, job); status == PENNON_OK && i < end; i++)
        add_link(&work, back[i].key % PN_MOST_LEVELS, (uint32_t)(back[i].key / PN_MOST_LEVELS),
                 back[i].item);
    return worker_end(&work, status);
}

static pennon_status link_batch(builder *self, pennon_error *error) {
    pn_pool *pool = self->request->pool;
    for (size_t i = 0; i < self->batch.count; i++)
        self->first_proposals[i + 1] =
            self->first_proposals[i] + self->levels[self->batch.picks[i]] + 1;
    self->proposals.size = 0;
    PN_TRY(pn_buffer_append_zeros(
        &self->proposals, self->first_proposals[self->batch.count] * self->list_size, error));
    PN_TRY(pn_parallel_for(pool, pn_div_up(self->batch.count, NODES_IN_A_JOB), propose_some, self,
                           error));
    PN_TRY(accept_proposals(self, error));
    return pn_parallel_for(pool, pn_div_up(self->back_link_count, LISTS_IN_A_JOB), link_some_back,
                           self, error);
}

static pennon_status link_queue(builder *self, uint64_t *random, pennon_error *error) {
    for (size_t i = 1; i < self->queued; i++) {
        const size_t other = pn_random_below(random, i + 1);
        const uint32_t node = self->queue[i];
        self->queue[i] = self->queue[other];
        self->queue[other] = node;
    }
    if (self->entry == PN_NO_NODE) self->entry = self->queue[--self->queued];
    const size_t linked = self->node_count - self->queued;
    PN_TRY(pn_index_progress_advance(self->request->progress, linked, error));
    for (size_t done = 0; done < self->queued; done += self->batch.count) {
        const size_t size = pn_min((linked + done) / GRAPH_TO_BATCH + 1, LARGEST_BATCH);
        self->batch = (pn_rows){0, pn_min(size, self->queued - done), self->queue + done};
        PN_TRY(link_batch(self, error));
    }
    return PENNON_OK;
}

static pennon_status prune_some(void *user, size_t job, pennon_error *error) {
    const builder *self = user;
    const size_t end = pn_min((job + 1) * LISTS_IN_A_JOB, self->node_count);
    worker work;
    const pennon_status status = worker_init(&work, self, error);
    for (size_t node = job * LISTS_IN_A_JOB; status == PENNON_OK && node < end; node++) {
        for (size_t level = 0; level <= self->levels[node]; level++)
            prune(&work, level, (uint32_t)node);
    }
    PN_TRY(worker_end(&work, status));
    return pn_cancel_scope_check(error);
}

/* Marks what level 0 leads to from a node that is not marked yet. */
static void reach_from(builder *self, uint32_t start, uint8_t *reached) {
    size_t count = 0;
    pn_bit_put(reached, self->queue[count++] = start, true);
    while (count) {
        const list *links = list_of(self, 0, self->queue[--count]);
        for (size_t i = 0; i < links->count; i++) {
            const uint32_t node = links->links[i];
            if (!pn_bit(reached, node)) pn_bit_put(reached, self->queue[count++] = node, true);
        }
    }
}

/* Links to `node` from a neighbour that can be reached. If that has no room, the node takes the
 * place of its last link, and leads on to where that went. */
static void adopt_orphan(builder *self, uint32_t node, const uint8_t *reached) {
    const size_t most = most_links(self, 0);
    list *own = list_of(self, 0, node), *host = NULL;
    for (size_t i = 0; i < own->count && (!host || host->count == most); i++) {
        list *other = list_of(self, 0, own->links[i]);
        if (pn_bit(reached, own->links[i]) && (!host || other->count < most)) host = other;
    }
    if (!host) host = list_of(self, 0, self->entry);
    if (host->count == most) {
        const uint32_t displaced = host->links[--host->count];
        if (!has_link(own, displaced)) {
            own->count -= own->count == most;
            own->links[own->count++] = displaced;
        }
    }
    host->links[host->count++] = node;
}

/* Pruning can take a node's last way in, above all among twins and under dot. */
static pennon_status connect_all(builder *self, pennon_error *error) {
    uint8_t *reached = PN_NEW(&self->arena, uint8_t, pn_bitmap_size(self->node_count));
    if (!reached) return pn_out_of_memory(error);
    reach_from(self, self->entry, reached);
    for (uint32_t node = 0; node < self->node_count; node++) {
        if (pn_bit(reached, node)) continue;
        adopt_orphan(self, node, reached);
        reach_from(self, node, reached);
    }
    return PENNON_OK;
}

/* One that has lost more than a quarter of its nodes is built anew. */
static const pn_graph *graph_to_keep(const pn_hnsw_request *request) {
    const pn_graph *old = request->old;
    if (!old || !old->level_count) return NULL;
    size_t kept = 0;
    for (size_t i = 0; i < old->level_starts[1]; i++) kept += request->renumbered[i] != PN_NO_NODE;
    return kept * 4 >= old->level_starts[1] * 3 ? old : NULL;
}

/* Queues the nodes that are not in the old graph. */
static pennon_status choose_levels(builder *self, const pn_graph *old, uint64_t *random,
                                   pennon_error *error) {
    const size_t most_levels = self->request->settings.most_levels;
    memset(self->levels, UINT8_MAX, self->node_count);
    for (size_t level = 0; old && level < pn_min(old->level_count, most_levels); level++) {
        for (size_t i = old->level_starts[level]; i < old->level_starts[level + 1]; i++) {
            const uint32_t node =
                self->request->renumbered[pn_uint_at(old->nodes.values.data, sizeof node, i)];
            if (node != PN_NO_NODE) self->levels[node] = (uint8_t)level;
        }
    }
    size_t list_count = self->node_count;
    for (uint32_t node = 0; node < self->node_count; node++) {
        uint8_t *level = &self->levels[node];
        if (*level == UINT8_MAX) {
            for (*level = 0; *level + 1U < most_levels && !pn_random_below(random, self->links);)
                ++*level;
            self->queue[self->queued++] = node;
        } else if (self->entry == PN_NO_NODE || *level > self->levels[self->entry]) {
            self->entry = node;
        }
        self->upper_lists[node] = list_count;
        list_count += *level;
    }
    return pn_buffer_append_zeros(&self->lists, list_count * self->list_size, error);
}

/* Copies the links that still lead somewhere, and queues a node that has too few left. */
static void keep_links(builder *self, const pn_graph *old, uint32_t former, uint32_t node) {
    for (size_t level = 0; level <= self->levels[node]; level++) {
        const pn_rows stored = pn_graph_links(old, level, former);
        list *links = list_of(self, level, node);
        for (size_t i = 0; i < stored.count && links->count < most_links(self, level); i++) {
            const uint32_t to = self->request->renumbered[stored.picks[i]];
            if (to != PN_NO_NODE && self->levels[to] >= level) links->links[links->count++] = to;
        }
        if (level == 0 && links->count < pn_min(stored.count, self->links))
            self->queue[self->queued++] = node;
    }
}

static pennon_status append_list(pn_array *lists, const void *items, size_t count,
                                 pennon_error *error) {
    pn_array *values = lists->children;
    const uint32_t end = (uint32_t)(values->length + count);
    if (values->length + count > pn_array_max_offset(lists))
        return pn_invalid(error, "a partition has too many rows for its graph; ask for more "
                                 "partitions");
    PN_TRY(pn_buffer_append(&values->values, items, count * values->width, error));
    PN_TRY(pn_array_grow(values, count, error));
    PN_TRY(pn_buffer_append(&lists->offsets, &end, sizeof end, error));
    return pn_array_grow(lists, 1, error);
}

static pennon_status append_node(worker *work, size_t level, uint32_t node, pn_array *columns,
                                 pennon_error *error) {
    const list *links = list_of(work->graph, level, node);
    pn_ruler_place(&work->ruler, node);
    pn_ruler_measure(&work->ruler, rows_of(links), work->distances);
    for (size_t i = 0; i < links->count; i++)
        work->distances[i] = pn_code_space_distance(work->ruler.space, work->distances[i]);
    PN_TRY(pn_array_append_value(&columns[0], &node, sizeof node, error));
    PN_TRY(append_list(&columns[1], links->links, links->count, error));
    return append_list(&columns[2], work->distances, links->count, error);
}

static pennon_status append_levels(worker *work, pn_new_graph *out, pennon_error *error) {
    const builder *self = work->graph;
    for (size_t i = 0; i < PN_GRAPH_COLUMNS; i++)
        PN_TRY(pn_array_init(&out->columns[i], &pn_graph_fields[i].type, self->request->memory,
                             error));
    for (size_t level = 0; level < self->request->settings.most_levels; level++) {
        for (uint32_t node = 0; node < self->node_count; node++) {
            if (self->levels[node] >= level)
                PN_TRY(append_node(work, level, node, out->columns, error));
        }
        out->level_ends[level] = out->columns[0].length;
    }
    out->entry = self->entry;
    return PENNON_OK;
}

static pennon_status link_all(builder *self, pennon_error *error) {
    const pn_hnsw_request *request = self->request;
    uint64_t random = request->settings.seed;
    const pn_graph *old = graph_to_keep(request);
    self->list_size = sizeof(list) + room_for_links(self, 0) * sizeof(uint32_t);
    self->levels = PN_NEW(&self->arena, uint8_t, self->node_count);
    self->upper_lists = PN_NEW(&self->arena, size_t, self->node_count);
    self->queue = PN_NEW(&self->arena, uint32_t, self->node_count);
    self->first_proposals = PN_NEW(&self->arena, size_t, LARGEST_BATCH + 1);
    if (!self->levels || !self->upper_lists || !self->queue || !self->first_proposals)
        return pn_out_of_memory(error);
    PN_TRY(choose_levels(self, old, &random, error));
    for (uint32_t former = 0; old && former < old->level_starts[1]; former++) {
        const uint32_t node = request->renumbered[former];
        if (node != PN_NO_NODE) keep_links(self, old, former, node);
    }
    PN_TRY(link_queue(self, &random, error));
    PN_TRY(pn_parallel_for(request->pool, pn_div_up(self->node_count, LISTS_IN_A_JOB), prune_some,
                           self, error));
    /* Our reader enters at the first node of the top level. */
    const uint8_t *first = memchr(self->levels, self->levels[self->entry], self->node_count);
    self->entry = (uint32_t)(first - self->levels);
    return connect_all(self, error);
}

pennon_status pn_hnsw_build(const pn_hnsw_request *request, pn_new_graph *out,
                            pennon_error *error) {
    builder self = {request, .node_count = request->space->rows, .links = request->settings.links,
                    .lists.memory = request->memory, .entry = PN_NO_NODE};
    worker work;
    pennon_status status = worker_init(&work, &self, error);
    if (status == PENNON_OK) status = link_all(&self, error);
    if (status == PENNON_OK) status = append_levels(&work, out, error);
    pn_buffer_release(&self.lists);
    pn_buffer_release(&self.proposals);
    pn_buffer_release(&self.back_links);
    pn_arena_release(&self.arena);
    return worker_end(&work, status);
}

void pn_new_graph_release(pn_new_graph *graph) {
    for (size_t i = 0; i < PN_GRAPH_COLUMNS; i++) pn_array_release(&graph->columns[i]);
}
