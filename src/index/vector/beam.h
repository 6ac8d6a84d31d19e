/* The search of one level of a graph, for queries and for the nodes that a builder adds. */
#ifndef PN_INDEX_VECTOR_BEAM_H
#define PN_INDEX_VECTOR_BEAM_H

#include <math.h>

#include "base/bitmap.h"
#include "base/buffer.h"
#include "base/rows.h"

typedef struct pn_visit {
    float distance;
    uint32_t node;
    bool is_expanded;
} pn_visit;

/* Writes the distances of at most PN_MEASURED_AT_ONCE nodes, which are in any order. */
enum { PN_MEASURED_AT_ONCE = 256 };
typedef void pn_measure_fn(void *user, pn_rows nodes, float *distances);

/* One thread's means of walking. Its buffers start empty, and are its owner's to release. */
typedef struct pn_walk {
    pn_measure_fn *measure;
    void *user;
    pn_buffer seen;
    pn_buffer beam; /* of pn_visit, nearest first: the result */
} pn_walk;

typedef struct pn_beam {
    pn_visit *visits;
    size_t count, width;
    size_t next; /* every visit before it is expanded */
} pn_beam;

static inline void pn_beam_insert(pn_beam *near, float distance, uint32_t node) {
    if (isnan(distance)) distance = INFINITY;
    if (near->count == near->width) {
        if (distance >= near->visits[near->count - 1].distance) return;
        near->count--;
    }
    size_t at = 0;
    for (size_t left = near->count + 1; left > 1; left -= left / 2)
        at += near->visits[at + left / 2 - 1].distance <= distance ? left / 2 : 0;
    memmove(near->visits + at + 1, near->visits + at, (near->count++ - at) * sizeof(pn_visit));
    near->visits[at] = (pn_visit){distance, node, false};
    near->next = pn_min(near->next, at);
}

static inline void pn_beam_visit(pn_walk *walk, pn_rows nodes, pn_beam *near) {
    uint32_t fresh[PN_MEASURED_AT_ONCE];
    float distances[PN_MEASURED_AT_ONCE];
    uint8_t *seen = walk->seen.data;
    for (size_t done = 0; done < nodes.count;) {
        size_t count = 0;
        for (; done < nodes.count && count < PN_MEASURED_AT_ONCE; done++) {
            uint32_t node = fresh[count] = nodes.picks[done];
            count += !pn_bit(seen, node);
            pn_bit_put(seen, node, true);
        }
        walk->measure(walk->user, (pn_rows){0, count, fresh}, distances);
        for (size_t i = 0; i < count; i++) pn_beam_insert(near, distances[i], fresh[i]);
    }
}

typedef pn_rows pn_links_fn(const void *graph, size_t level, uint32_t node);
/* Those on level 0. */
typedef void pn_prefetch_links_fn(const void *graph, uint32_t node);

/* From the nodes that the beam has, until it has expanded all that it keeps. walk->seen has a bit
 * for each node. */
PN_INLINE void pn_beam_walk(pn_links_fn *links_of, pn_prefetch_links_fn *prefetch_links,
                            const void *graph, size_t level, pn_walk *walk, pn_beam *near) {
    memset(walk->seen.data, 0, walk->seen.size);
    for (size_t i = 0; i < near->count; i++) {
        near->visits[i].is_expanded = false;
        pn_bit_put(walk->seen.data, near->visits[i].node, true);
    }
    for (near->next = 0; near->next < near->count;) {
        pn_visit *nearest = &near->visits[near->next++];
        if (nearest->is_expanded) continue;
        nearest->is_expanded = true;
        while (near->next < near->count && near->visits[near->next].is_expanded) near->next++;
        if (level == 0 && near->next < near->count)
            prefetch_links(graph, near->visits[near->next].node);
        pn_beam_visit(walk, links_of(graph, level, nearest->node), near);
    }
}

#endif
