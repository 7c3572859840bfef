/* The kernel's Python face. Every buffer's type, layout and size is checked here. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "kernel.h"

enum { OBSERVATION_BYTES = PIXELS * HISTORY, MAX_BATCH = 4096, ANY_COUNT = -1 };

/* format: "B" for uint8 or "f" for float32. On success the caller releases the view. */
static bool get_buffer(PyObject *object, Py_buffer *view, const char *name, const char *format,
                       Py_ssize_t count, int flags) {
    if (PyObject_GetBuffer(object, view, flags | PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0)
        return false;
    if (strcmp(view->format, format) != 0 || (uintptr_t)view->buf % view->itemsize != 0)
        PyErr_Format(PyExc_TypeError, "%s must be aligned %s", name,
                     *format == 'f' ? "float32" : "uint8");
    else if (count != ANY_COUNT && view->len != count * view->itemsize)
        PyErr_Format(PyExc_ValueError, "%s must have %zd values, not %zd", name, count,
                     view->len / view->itemsize);
    else
        return true;
    PyBuffer_Release(view);
    return false;
}

/* ---- Network ---- */

typedef struct {
    PyObject_HEAD
    Network *net;
    int actions;
    bool loaded;
} NetworkObject;

static bool parse_shape(NetworkShape *shape, PyObject *convolutions, const char *nonlinearity) {
    static const char *const names[] = {"elu", "relu", "tanh", "sigmoid"};
    shape->nonlinearity = IDENTITY;
    for (Nonlinearity f = ELU; f < IDENTITY; f++)
        if (strcmp(nonlinearity, names[f]) == 0) shape->nonlinearity = f;
    const Py_ssize_t count = PyTuple_GET_SIZE(convolutions);
    shape->convolution_count = count <= MAX_CONVOLUTIONS ? (int)count : 0;
    for (int i = 0; i < shape->convolution_count; i++) {
        ConvolutionShape *s = &shape->convolutions[i];
        if (!PyArg_Parse(PyTuple_GET_ITEM(convolutions, i), "(iii)", &s->channels, &s->kernel,
                         &s->stride))
            return false;
    }
    if (shape->nonlinearity != IDENTITY && network_shape_is_valid(shape)) return true;
    PyErr_SetString(PyExc_ValueError, "the kernel cannot run these layers or this nonlinearity");
    return false;
}

static const Ops *find_ops(const char *path) {
    if (strcmp(path, portable_ops.name) == 0) return &portable_ops;
    if (avx2_ops() && strcmp(path, avx2_ops()->name) == 0) return avx2_ops();
    PyErr_Format(PyExc_ValueError, "this processor has no kernel path '%s'", path);
    return NULL;
}

static PyObject *Network_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"convolutions", "hidden", "actions", "nonlinearity",
                            "batch",        "path",   "reuse",   NULL};
    NetworkShape shape;
    PyObject *convolutions, *batch;
    const char *nonlinearity, *path;
    int reuse;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!iisOsp", names, &PyTuple_Type,
                                     &convolutions, &shape.hidden, &shape.actions, &nonlinearity,
                                     &batch, &path, &reuse))
        return NULL;
    const Ops *ops = find_ops(path);
    Py_buffer view;
    if (!ops || !parse_shape(&shape, convolutions, nonlinearity) ||
        !get_buffer(batch, &view, "the virtual batch", "B", ANY_COUNT, 0))
        return NULL;
    const Py_ssize_t size = view.len / OBSERVATION_BYTES;
    NetworkObject *self = NULL;
    if (view.len % OBSERVATION_BYTES != 0 || size < 2 || size > MAX_BATCH) {
        PyErr_Format(PyExc_ValueError, "the virtual batch must be 2 to %d whole observations",
                     MAX_BATCH);
    } else if ((self = (NetworkObject *)type->tp_alloc(type, 0))) {
        self->actions = shape.actions;
        self->net = network_new(&shape, view.buf, (int)size, ops, reuse);
        if (!self->net) {
            Py_CLEAR(self);
            PyErr_NoMemory();
        }
    }
    PyBuffer_Release(&view);
    return (PyObject *)self;
}

static void Network_dealloc(PyObject *self) {
    network_free(((NetworkObject *)self)->net);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *Network_load(PyObject *object, PyObject *parameters) {
    NetworkObject *self = (NetworkObject *)object;
    Py_buffer view;
    const Py_ssize_t count = (Py_ssize_t)network_parameter_count(self->net);
    if (!get_buffer(parameters, &view, "the parameters", "f", count, 0)) return NULL;
    network_load(self->net, view.buf);
    self->loaded = true;
    PyBuffer_Release(&view);
    Py_RETURN_NONE;
}

static const float *forward(NetworkObject *self, PyObject *observation) {
    if (!self->loaded) {
        PyErr_SetString(PyExc_RuntimeError, "load parameters before playing");
        return NULL;
    }
    Py_buffer view;
    if (!get_buffer(observation, &view, "an observation", "B", OBSERVATION_BYTES, 0)) return NULL;
    const float *values = network_forward(self->net, view.buf);
    PyBuffer_Release(&view);
    return values;
}

static PyObject *Network_outputs(PyObject *object, PyObject *observation) {
    NetworkObject *self = (NetworkObject *)object;
    const float *values = forward(self, observation);
    if (!values) return NULL;
    return PyByteArray_FromStringAndSize((const char *)values, self->actions * sizeof *values);
}

static PyObject *Network_act(PyObject *object, PyObject *observation) {
    NetworkObject *self = (NetworkObject *)object;
    const float *values = forward(self, observation);
    if (!values) return NULL;
    int best = 0;
    for (int action = 1; action < self->actions; action++)
        if (values[action] > values[best]) best = action;
    return PyLong_FromLong(best);
}

static PyMethodDef network_methods[] = {
    {"load", Network_load, METH_O, "Take parameters, and their virtual-batch statistics."},
    {"outputs", Network_outputs, METH_O, "The action values, as the bytes of float32s."},
    {"act", Network_act, METH_O, "The first action of the greatest value."},
    {NULL, NULL, 0, NULL},
};

static PyTypeObject NetworkType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "es.kernel._native.Network",
    .tp_basicsize = sizeof(NetworkObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = Network_new,
    .tp_dealloc = Network_dealloc,
    .tp_methods = network_methods,
};

/* ---- Frames ---- */

typedef struct {
    PyObject_HEAD
    Frames *frames;
    int pixels;
} FramesObject;

static PyObject *Frames_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"height", NULL};
    int height;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "i", names, &height)) return NULL;
    if (height < MIN_SCREEN_HEIGHT || height > MAX_SCREEN_HEIGHT)
        return PyErr_Format(PyExc_ValueError, "a screen must be %d to %d rows high",
                            MIN_SCREEN_HEIGHT, MAX_SCREEN_HEIGHT);
    FramesObject *self = (FramesObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->pixels = height * SCREEN_WIDTH;
    if ((self->frames = frames_new(height))) return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static void Frames_dealloc(PyObject *self) {
    frames_free(((FramesObject *)self)->frames);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *Frames_see(PyObject *object, PyObject *screen) {
    FramesObject *self = (FramesObject *)object;
    Py_buffer view;
    if (!get_buffer(screen, &view, "a screen", "B", self->pixels, 0)) return NULL;
    const bool has_new_colour = frames_see(self->frames, view.buf);
    PyBuffer_Release(&view);
    return PyBool_FromLong(has_new_colour);
}

static PyObject *Frames_learn(PyObject *object, PyObject *rgb) {
    FramesObject *self = (FramesObject *)object;
    Py_buffer view;
    if (!get_buffer(rgb, &view, "an RGB screen", "B", 3 * self->pixels, 0)) return NULL;
    frames_learn(self->frames, view.buf);
    PyBuffer_Release(&view);
    Py_RETURN_NONE;
}

static PyObject *Frames_push(PyObject *object, PyObject *observation) {
    Py_buffer view;
    if (!get_buffer(observation, &view, "an observation", "B", OBSERVATION_BYTES, PyBUF_WRITABLE))
        return NULL;
    frames_push(((FramesObject *)object)->frames, view.buf);
    PyBuffer_Release(&view);
    Py_RETURN_NONE;
}

static PyMethodDef frames_methods[] = {
    {"see", Frames_see, METH_O, "Take a screen of palette indices. True if a colour is new."},
    {"learn", Frames_learn, METH_O, "Learn the new colours from the same screen in RGB."},
    {"push", Frames_push, METH_O, "Shift a frame of the last two screens into an observation."},
    {NULL, NULL, 0, NULL},
};

static PyTypeObject FramesType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "es.kernel._native.Frames",
    .tp_basicsize = sizeof(FramesObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = Frames_new,
    .tp_dealloc = Frames_dealloc,
    .tp_methods = frames_methods,
};

/* ---- Module ---- */

static PyObject *paths(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    if (avx2_ops()) return Py_BuildValue("(ss)", avx2_ops()->name, portable_ops.name);
    return Py_BuildValue("(s)", portable_ops.name);
}

static PyMethodDef functions[] = {
    {"paths", paths, METH_NOARGS, "The kernel paths that this processor can run, fastest first."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, .m_name = "es.kernel._native", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (PyModule_AddType(module, &NetworkType) < 0 || PyModule_AddType(module, &FramesType) < 0))
        Py_CLEAR(module);
    return module;
}
