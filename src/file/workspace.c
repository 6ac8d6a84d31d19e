#include "file/workspace.h"

static pn_levels empty_levels(pn_memory *memory) {
    return (pn_levels){.rep = pn_array_of_width(2, memory), .def = pn_array_of_width(2, memory)};
}

void pn_workspace_init(pn_workspace *work, pn_memory *memory) {
    const pn_buffer empty = {.memory = memory};
    *work = (pn_workspace){
        .memory = memory,
        .stored = empty,
        .levels = empty_levels(memory),
        .chunk_levels = empty_levels(memory),
        .codes = pn_array_of_width(4, memory),
        .inflated.held = empty,
        .zipped = empty,
        .visits = empty,
        .masks = empty,
        .row_starts = empty,
        .picks = empty,
    };
    pn_decoder_init(&work->decoder, memory);
}

void pn_workspace_release(pn_workspace *work) {
    pn_array *arrays[] = {&work->levels.rep,       &work->levels.def, &work->chunk_levels.rep,
                          &work->chunk_levels.def, &work->codes,      &work->run_values};
    for (size_t i = 0; i < PN_COUNT(arrays); i++) pn_array_release(arrays[i]);
    pn_inflated_release(&work->inflated);
    pn_buffer *buffers[] = {&work->stored, &work->zipped,     &work->visits,
                            &work->masks,  &work->row_starts, &work->picks};
    for (size_t i = 0; i < PN_COUNT(buffers); i++) pn_buffer_release(buffers[i]);
    pn_decoder_release(&work->decoder);
}
