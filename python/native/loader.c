/* Loaders and samples. */
#include "native.h"

#define LOADER_CAPSULE "pennon.loader"

static void destroy_loader(PyObject *capsule) {
    pennon_loader_close(PyCapsule_GetPointer(capsule, LOADER_CAPSULE));
}

static PyObject *open_with(pennon_dataset *dataset, const pennon_loader_options *options) {
    pennon_loader *loader = NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_loader_open(dataset, options, &loader, &error));
    if (status != PENNON_OK) return py_raise(&error);
    const unsigned long long batches = pennon_loader_batch_count(loader);
    PyObject *capsule = PyCapsule_New(loader, LOADER_CAPSULE, destroy_loader);
    if (capsule) return Py_BuildValue("NK", capsule, batches);
    pennon_loader_close(loader);
    return NULL;
}

static PyObject *open_loader(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple, *filter, *seed, *epoch, *rank, *world_size;
    int shuffle = 0, drop_last = 0;
    if (!PyArg_ParseTuple(arguments, "OO(pOOOOp)", &tuple, &filter, &shuffle, &seed, &epoch, &rank,
                          &world_size, &drop_last))
        return NULL;
    pennon_loader_options options = PENNON_LOADER_OPTIONS_INIT;
    options.shuffle = shuffle != 0;
    options.drop_last = drop_last != 0;
    options.poll = py_poll_signals;
    py_request common = {0};
    PyObject *result = NULL;
    if (py_read_request(tuple, &common) &&
        py_read_filter(filter, "filter", &options.filter, &options.filter_expr) &&
        py_read_count(seed, "seed", 0, &options.seed) &&
        py_read_count(epoch, "epoch", 0, &options.epoch) &&
        py_read_count(rank, "rank", 0, &options.rank) &&
        py_read_count(world_size, "world_size", 1, &options.world_size)) {
        SET_REQUEST(options, common);
        SET_VALUES(options, common);
        result = open_with(common.dataset, &options);
    }
    py_request_release(&common);
    return result;
}

static PyObject *execute_loader(PyObject *Py_UNUSED(module), PyObject *capsule) {
    pennon_loader *loader = PyCapsule_GetPointer(capsule, LOADER_CAPSULE);
    if (!loader) return NULL;
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.poll = py_poll_signals;
    pennon_stream *stream = NULL;
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_loader_execute(loader, &options, &stream, &error));
    return status == PENNON_OK ? py_adopt_run(stream) : py_raise(&error);
}

/* The bytes of up to `n` positions. */
static PyObject *sample(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule, *n, *given_seed;
    if (!PyArg_UnpackTuple(arguments, "sample", 3, 3, &capsule, &n, &given_seed)) return NULL;
    const pennon_dataset *dataset = PyCapsule_GetPointer(capsule, DATASET_CAPSULE);
    uint64_t count = 0, seed = 0;
    if (!dataset || !py_read_count(n, "n", 0, &count) ||
        !py_read_count(given_seed, "seed", 0, &seed))
        return NULL;
    pennon_dataset_info info = PENNON_DATASET_INFO_INIT;
    pennon_dataset_describe(dataset, &info);
    if (count > info.rows) count = info.rows;
    uint64_t *positions = PyMem_Calloc(count + 1, sizeof *positions);
    if (!positions) return PyErr_NoMemory();
    pennon_status status;
    pennon_error error;
    WITHOUT_GIL(status = pennon_dataset_sample(dataset, seed, positions, count, &error));
    PyObject *result = status == PENNON_OK
                           ? PyBytes_FromStringAndSize((const char *)positions,
                                                       (Py_ssize_t)(count * sizeof *positions))
                           : py_raise(&error);
    PyMem_Free(positions);
    return result;
}

PyMethodDef py_loader_functions[] = {
    {"open_loader", open_loader, METH_VARARGS, NULL},
    {"execute_loader", execute_loader, METH_O, NULL},
    {"sample", sample, METH_VARARGS, NULL},
    {0},
};
