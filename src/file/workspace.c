#include "file/workspace.h"

void pn_workspace_init(pn_workspace *work, pn_memory *memory) {
    *work = (pn_workspace){.memory = memory, .stored.memory = memory};
}

void pn_workspace_release(pn_workspace *work) {
    pn_buffer_release(&work->stored);
    pn_inflater_release(&work->inflater);
}
