/* Custom operators. The rules of ingot.h hold here too, and docs/reference/custom-operators.md has a worked example.
 *
 * An operator is a shape rule and at least one way to compute: a host function, a function that launches work on a
 * CUDA stream, or a kernel that Ingot compiles. A GPU prefers the kernel, then the launch; other devices need the host
 * function. The outputs must follow from the inputs and attributes alone, since equal nodes are computed once.
 */
#ifndef INGOT_OPERATORS_H
#define INGOT_OPERATORS_H

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In a shape rule, a size that is not negative is that number. A negative one stands for an expression in the model's
 * dynamic sizes, until the rule returns; equal expressions have equal numbers. */
typedef int64_t ingot_size;

typedef struct ingot_array {
  ingot_dtype dtype;
  size_t rank;
  const ingot_size* shape;
  /* Aligned for its elements, and in GPU memory to 16 bytes. Only outputs may be written. */
  void* data;
  size_t bytes;
} ingot_array;

/* In host memory. A number is an int64 or float32 of rank 0, a list has rank 1, and a tensor is itself. A string is
 * INGOT_STRING: its bytes, then a zero that `bytes` counts. A list of strings has those one after another. */
typedef struct ingot_attribute {
  const char* name;
  ingot_array value;
} ingot_attribute;

/* One use of an operator. It lasts until the callback returns. Later releases may add members at the end. */
typedef struct ingot_call {
  const ingot_attribute* attributes;
  size_t attribute_count;
  /* An input that the node leaves out is an empty float32 vector. In a shape rule, only constants have `data`. */
  const ingot_array* inputs;
  size_t input_count;
  /* In a shape rule these are NULL and the number of outputs that the node names. */
  const ingot_array* outputs;
  size_t output_count;
  /* What `create` made, or NULL. */
  void* instance;
  /* For `launch`: GPU memory of the size that it asked for, which keeps nothing between calls, and the CUDA stream. */
  void* workspace;
  void* stream;
} ingot_call;

typedef struct ingot_rule ingot_rule;

/* A callback returns NULL, or a message that says why it failed, which Ingot copies at once. Callbacks come from any
 * thread, but an instance is used by one at a time. On a GPU, its primary context is current. */
typedef struct ingot_operator {
  /* sizeof(ingot_operator), so that later releases can add members. Set the members that you do not use to zero. */
  size_t struct_size;
  /* As in ONNX. With a NULL domain it serves nodes of any domain that have no operator of their own. */
  const char* domain;
  const char* type;
  void* user;

  /* The shape rule, and the one callback that is required. It is called as each node is added to a network. What it
   * says is kept in the engine, with the attributes. */
  const char* (*infer)(void* user, const ingot_call* call, ingot_rule* rule);
  /* Computes the outputs in host memory. */
  const char* (*host)(void* user, const ingot_call* call);
  /* Puts work on the stream that computes the outputs in GPU memory. It is called in every run, and need not wait. */
  const char* (*launch)(void* user, const ingot_call* call);
  /* Called before each launch. */
  const char* (*workspace_bytes)(void* user, const ingot_call* call, size_t* bytes);

  /* Each context has its own instances, at least one for each node. One is made just before its first call, whose
   * shapes those of later calls may differ from, and destroyed once its work is finished. */
  const char* (*create)(void* user, const ingot_call* call, void** instance);
  void (*destroy)(void* user, void* instance);
  /* Called once the operator is unregistered and no engine uses it. Not called if registering fails. */
  void (*release)(void* user);
} ingot_operator;

/* From now on, in the whole process, nodes that Ingot itself has no operator for are looked up here, and so are the
 * operators of engines as they are built or loaded. It replaces one of the same domain and type, but engines that
 * exist keep theirs. */
INGOT_API ingot_status ingot_operator_register(const ingot_operator* definition);
INGOT_API ingot_status ingot_operator_unregister(const char* domain, const char* type);

/* Opens a shared library, for good, and calls its ingot_plugin_init, which registers its operators. */
INGOT_API ingot_status ingot_plugin_load(const char* path);
/* A plugin defines this, and fails as a callback does. */
#if defined(_WIN32)
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const char*
ingot_plugin_init(void);

/* ---- What a shape rule can say ----------------------------------------------------------------------------------- */

typedef int32_t ingot_size_operation;
enum {
  INGOT_SIZE_ADD = 1,
  INGOT_SIZE_SUBTRACT = 2,
  INGOT_SIZE_MULTIPLY = 3,
  INGOT_SIZE_FLOOR_DIVIDE = 4,
  INGOT_SIZE_CEIL_DIVIDE = 5,
  INGOT_SIZE_MIN = 6,
  INGOT_SIZE_MAX = 7
};

INGOT_API ingot_status ingot_rule_combine(ingot_rule* rule, ingot_size_operation operation, ingot_size left,
                                          ingot_size right, ingot_size* result);
/* Checked now if it can be, and otherwise before each run. `meaning` is for the error. */
INGOT_API ingot_status ingot_rule_require_equal(ingot_rule* rule, ingot_size left, ingot_size right,
                                                const char* meaning);
INGOT_API ingot_status ingot_rule_add_output(ingot_rule* rule, ingot_dtype dtype, const ingot_size* shape, size_t rank);
/* `source` is CUDA C++17 that includes no header, and defines `__device__ void kernel(...)`. Each of `threads` threads
 * in each of `blocks` blocks calls that with a pointer to every input, one to every output, and then `sizes`, as long
 * long. The engine keeps the source and its compiled form, so on a GPU it runs without the operator. */
INGOT_API ingot_status ingot_rule_set_kernel(ingot_rule* rule, const char* source, ingot_size blocks, int32_t threads,
                                             const ingot_size* sizes, size_t size_count);

#ifdef __cplusplus
}
#endif

#endif
