/* Ingot's C interface. It is C99, and its ABI only ever grows.
 *
 * Errors.   A function that can fail returns a status, and ingot_last_error() then says what went wrong. A failed call
 *           makes no handle. The other functions give 0 or NULL for a NULL handle or an index out of range.
 * Handles.  What a function hands out through a non-const handle pointer is the caller's to destroy. Handles keep what
 *           they need alive, so any order of destruction is safe, and destroying NULL does nothing. Const handles and
 *           strings are borrowed from the handle that gave them.
 * Threads.  Threads may share a handle as long as they only pass it as const. So an engine serves many threads, and
 *           each of them has a context of its own.
 * Data.     Strings and paths are UTF-8. Tensors are dense and row-major. Arguments are copied unless a comment says
 *           otherwise.
 */
#ifndef INGOT_INGOT_H
#define INGOT_INGOT_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(INGOT_BUILDING_LIBRARY)
#define INGOT_API __declspec(dllexport)
#elif defined(_WIN32)
#define INGOT_API __declspec(dllimport)
#else
#define INGOT_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Basics ------------------------------------------------------------------------------------------------------ */

/* Later releases may add values to every enumeration. */
typedef int32_t ingot_status;
enum {
  INGOT_OK = 0,
  INGOT_ERROR_INVALID = 1,     /* The model, a file's contents or an argument is wrong. */
  INGOT_ERROR_UNSUPPORTED = 2, /* Valid, but this release cannot do it. */
  INGOT_ERROR_FILE = 3,        /* The operating system refused to read or write. */
  INGOT_ERROR_DEVICE = 4,      /* The GPU, its driver or NVRTC is missing or failed. */
  INGOT_ERROR_MEMORY = 5,
  INGOT_ERROR_CANCELLED = 6, /* A callback asked to stop. */
  INGOT_ERROR_INTERNAL = 7   /* A bug in Ingot. */
};

/* Numbered as ONNX numbers them. Elements narrower than a byte are packed, the first in the low bits. */
typedef int32_t ingot_dtype;
enum {
  INGOT_FLOAT32 = 1,
  INGOT_UINT8 = 2,
  INGOT_INT8 = 3,
  INGOT_UINT16 = 4,
  INGOT_INT16 = 5,
  INGOT_INT32 = 6,
  INGOT_INT64 = 7,
  INGOT_STRING = 8,
  INGOT_BOOL = 9,
  INGOT_FLOAT16 = 10,
  INGOT_FLOAT64 = 11,
  INGOT_UINT32 = 12,
  INGOT_UINT64 = 13,
  INGOT_BFLOAT16 = 16,
  INGOT_FLOAT8_E4M3FN = 17,
  INGOT_FLOAT8_E4M3FNUZ = 18,
  INGOT_FLOAT8_E5M2 = 19,
  INGOT_FLOAT8_E5M2FNUZ = 20,
  INGOT_UINT4 = 21,
  INGOT_INT4 = 22,
  INGOT_FLOAT4_E2M1 = 23,
  INGOT_FLOAT8_E8M0 = 24,
  INGOT_UINT2 = 25,
  INGOT_INT2 = 26
};

/* In a shape: a size that is known only when the engine runs. */
enum { INGOT_DYNAMIC = -1 };

typedef struct ingot_buffer ingot_buffer;
typedef struct ingot_tensor ingot_tensor;
typedef struct ingot_value ingot_value;
typedef struct ingot_node ingot_node;
typedef struct ingot_network ingot_network;
typedef struct ingot_options ingot_options;
typedef struct ingot_engine ingot_engine;
typedef struct ingot_context ingot_context;

/* As "0.1.0". */
INGOT_API const char* ingot_version(void);
/* The message of this thread's latest failure. It lasts until the next one. */
INGOT_API const char* ingot_last_error(void);
/* As "float32"; NULL for a number that is no type. */
INGOT_API const char* ingot_dtype_name(ingot_dtype dtype);

typedef int32_t ingot_file_kind;
enum { INGOT_FILE_ONNX = 1, INGOT_FILE_ENGINE = 2 };
/* Tells an engine file from what may be an ONNX model, without validating either. */
INGOT_API ingot_status ingot_identify_file(const char* path, ingot_file_kind* kind);

/* A buffer holds bytes that the library made. A zero byte follows them, so text can be used as a C string. */
INGOT_API const char* ingot_buffer_data(const ingot_buffer* buffer);
INGOT_API size_t ingot_buffer_size(const ingot_buffer* buffer);
INGOT_API void ingot_buffer_destroy(ingot_buffer* buffer);

/* ---- Tensors: arrays in host memory ------------------------------------------------------------------------------ */

/* Holds a copy of `data`, or zeros if that is NULL. */
INGOT_API ingot_status ingot_tensor_create(ingot_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                           ingot_tensor** tensor);
/* Uses `data` in place. It must be aligned for its elements and outlive the tensor. Ingot never writes to it. */
INGOT_API ingot_status ingot_tensor_wrap(ingot_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                         ingot_tensor** tensor);
/* Floats are rounded. It is an error if an integer or boolean `dtype` cannot hold a value exactly. */
INGOT_API ingot_status ingot_tensor_convert(const ingot_tensor* tensor, ingot_dtype dtype, ingot_tensor** converted);
/* From and to ONNX's TensorProto, which is what a .pb file holds. `name` may be NULL in both. */
INGOT_API ingot_status ingot_tensor_from_onnx(const void* data, size_t size, ingot_buffer** name,
                                              ingot_tensor** tensor);
INGOT_API ingot_status ingot_tensor_to_onnx(const ingot_tensor* tensor, const char* name, ingot_buffer** message);
INGOT_API void ingot_tensor_destroy(ingot_tensor* tensor);

INGOT_API ingot_dtype ingot_tensor_dtype(const ingot_tensor* tensor);
INGOT_API size_t ingot_tensor_rank(const ingot_tensor* tensor);
INGOT_API const int64_t* ingot_tensor_shape(const ingot_tensor* tensor);
INGOT_API void* ingot_tensor_data(const ingot_tensor* tensor);
INGOT_API size_t ingot_tensor_bytes(const ingot_tensor* tensor);

/* ---- Values: what flows through a network, and an engine's inputs and outputs ------------------------------------ */

INGOT_API const char* ingot_value_name(const ingot_value* value);
INGOT_API ingot_dtype ingot_value_dtype(const ingot_value* value);
INGOT_API size_t ingot_value_rank(const ingot_value* value);
/* Each size is a number or INGOT_DYNAMIC. */
INGOT_API const int64_t* ingot_value_shape(const ingot_value* value);
/* One size as text: "224", "batch" or "2*batch + 1". Sizes with the same text are equal. */
INGOT_API const char* ingot_value_size_text(const ingot_value* value, size_t axis);
/* Gives NULL unless the value is a constant of a network. The tensor shares its elements, so do not write to them. */
INGOT_API ingot_status ingot_value_constant(const ingot_value* value, ingot_tensor** tensor);

/* ---- Nodes: one ONNX operator, to be added to a network ---------------------------------------------------------- */

/* `type` is ONNX's name for the operator, such as "Conv". */
INGOT_API ingot_status ingot_node_create(const char* type, ingot_node** node);
INGOT_API void ingot_node_destroy(ingot_node* node);
/* For errors and profiles. */
INGOT_API ingot_status ingot_node_set_name(ingot_node* node, const char* name);
/* By default the domain is "", ONNX's own, and the version is 0, the newest. */
INGOT_API ingot_status ingot_node_set_opset(ingot_node* node, const char* domain, int64_t version);

INGOT_API ingot_status ingot_node_set_int(ingot_node* node, const char* attribute, int64_t value);
INGOT_API ingot_status ingot_node_set_float(ingot_node* node, const char* attribute, double value);
INGOT_API ingot_status ingot_node_set_string(ingot_node* node, const char* attribute, const char* value);
INGOT_API ingot_status ingot_node_set_tensor(ingot_node* node, const char* attribute, const ingot_tensor* value);
INGOT_API ingot_status ingot_node_set_ints(ingot_node* node, const char* attribute, const int64_t* values,
                                           size_t count);
INGOT_API ingot_status ingot_node_set_floats(ingot_node* node, const char* attribute, const double* values,
                                             size_t count);
INGOT_API ingot_status ingot_node_set_strings(ingot_node* node, const char* attribute, const char* const* values,
                                              size_t count);

/* ---- Networks: a model before it is built ------------------------------------------------------------------------ */

INGOT_API ingot_status ingot_network_create(ingot_network** network);
INGOT_API void ingot_network_destroy(ingot_network* network);

/* Adds an ONNX model's inputs, nodes and outputs. If nodes are invalid or unsupported, the message lists them, and the
 * network can still be described. The network keeps its own copy of the file and of its external data. */
INGOT_API ingot_status ingot_network_parse_file(ingot_network* network, const char* path);
/* External data is looked for under `folder`, and refused if that is NULL. */
INGOT_API ingot_status ingot_network_parse_memory(ingot_network* network, const void* data, size_t size,
                                                  const char* folder);
/* Says, before parsing, what an input will be. It is used only if the input's elements decide axes or a rank, or if the
 * model does not give its rank. With a NULL name it goes to the model's next input that has not been named. */
INGOT_API ingot_status ingot_network_fix_input(ingot_network* network, const char* name, const ingot_tensor* tensor);
/* Says, before parsing, how many axes an input has, in case the model does not. */
INGOT_API ingot_status ingot_network_fix_rank(ingot_network* network, const char* name, size_t rank);
/* Says, before parsing, that what those two would give may be left to the runs. The engine then keeps the model, and
 * ingot_context_run plans for each new set of ranks and deciding elements. A port whose rank is not known has one size,
 * named "any_shape". This holds for a network of one model, with nothing added and nothing refittable. */
INGOT_API ingot_status ingot_network_allow_late_planning(ingot_network* network);
/* Says, before parsing, that the next model's inputs are these values, in order, whatever types it declares for them.
 * That model then adds no inputs and no outputs, and its names may repeat the network's: they are found first. */
INGOT_API ingot_status ingot_network_connect(ingot_network* network, const ingot_value* const* inputs, size_t count);
/* An index that is out of range fails the run, as ONNX asks. After this call, Gather and Scatter operators of every
 * kind that are parsed or added do as TensorRT's do instead: such an index gathers zero, and its update is dropped. */
INGOT_API ingot_status ingot_network_allow_out_of_range_indices(ingot_network* network);
/* Says, before parsing, which of a model's initializers can be refitted: those whose names match `pattern`, in which *
 * stands for any text. NULL takes those that are floats with at least one axis, or integers of up to 8 bits with at
 * least two. Calls add up. One whose elements decide a size stays a constant. */
INGOT_API ingot_status ingot_network_make_refittable(ingot_network* network, const char* pattern);

/* `size_names` may be NULL, as may its entries. Dynamic sizes with the same name are equal. */
INGOT_API ingot_status ingot_network_add_input(ingot_network* network, const char* name, ingot_dtype dtype,
                                               const int64_t* shape, const char* const* size_names, size_t rank,
                                               const ingot_value** value);
/* `name` may be NULL. */
INGOT_API ingot_status ingot_network_add_constant(ingot_network* network, const char* name, const ingot_tensor* tensor,
                                                  const ingot_value** value);
/* A constant that the engine can be given anew, by this name: see ingot_engine_refit. */
INGOT_API ingot_status ingot_network_add_weight(ingot_network* network, const char* name, const ingot_tensor* tensor,
                                                const ingot_value** value);
/* A NULL input is an optional one left out. A failure leaves the network usable. */
INGOT_API ingot_status ingot_network_add_node(ingot_network* network, const ingot_node* node,
                                              const ingot_value* const* inputs, size_t input_count,
                                              const ingot_value** outputs, size_t output_count);
INGOT_API ingot_status ingot_network_add_output(ingot_network* network, const char* name, const ingot_value* value);

/* Gives a value a name, or one more, by which it is found, given a range and listed in a calibration cache. */
INGOT_API ingot_status ingot_network_name_value(ingot_network* network, const char* name, const ingot_value* value);

/* An input, an output, a named value, or any value of a parsed model. */
INGOT_API ingot_status ingot_network_find(ingot_network* network, const char* name, const ingot_value** value);
/* The names of the tensors that the nodes of the model parsed last make, in the nodes' order. */
INGOT_API size_t ingot_network_result_count(const ingot_network* network);
INGOT_API const char* ingot_network_result_name(const ingot_network* network, size_t index);
INGOT_API size_t ingot_network_input_count(const ingot_network* network);
INGOT_API size_t ingot_network_output_count(const ingot_network* network);
INGOT_API const ingot_value* ingot_network_input(const ingot_network* network, size_t index);
INGOT_API const ingot_value* ingot_network_output(const ingot_network* network, size_t index);
/* JSON: inputs and outputs, and the producer, opsets, operators and problems of the model that was parsed last. */
INGOT_API ingot_status ingot_network_describe(const ingot_network* network, ingot_buffer** json);
/* JSON: the name, type, inputs and outputs of each top-level node of the model that was parsed last. */
INGOT_API ingot_status ingot_network_describe_nodes(const ingot_network* network, ingot_buffer** json);

/* ---- Options: how to build or load an engine. Wherever they are taken, NULL means the defaults. ------------------ */

typedef int32_t ingot_severity;
enum { INGOT_LOG_WARNING = 1, INGOT_LOG_INFO = 2, INGOT_LOG_VERBOSE = 3 };

/* These two are called only during a call that was given the options, and on its thread. */
typedef void (*ingot_log_callback)(void* user, ingot_severity severity, const char* message);
/* Returns 0 to go on, and anything else to cancel. */
typedef int (*ingot_progress_callback)(void* user, const char* stage, int64_t done, int64_t total);

/* Returns memory of the device, aligned to 256 bytes, or NULL to refuse. */
typedef void* (*ingot_allocate_callback)(void* user, size_t bytes);
/* Called once no work can be using the memory. */
typedef void (*ingot_release_callback)(void* user, void* memory, size_t bytes);

INGOT_API ingot_status ingot_options_create(ingot_options** options);
INGOT_API void ingot_options_destroy(ingot_options* options);

/* "auto" (the default: a GPU if one works, else the CPU), "cuda", "cuda:N", "cpu" or "reference". With "none", an
 * engine can only be described and saved. */
INGOT_API ingot_status ingot_options_set_device(ingot_options* options, const char* device);
/* For the CPU. The default, 0, is one for each usable core. */
INGOT_API ingot_status ingot_options_set_threads(ingot_options* options, int32_t threads);
/* "model" (the default: its own types), "fp32", "tf32", "fp16", "bf16", "int8" or "fp8". Inputs and outputs keep their
 * types. With the last two, what is not quantised is as with "fp16", and a model that is not quantised already needs
 * samples, a calibration cache or ranges. */
INGOT_API ingot_status ingot_options_set_precision(ingot_options* options, const char* precision);
/* "model" (the default), or "int4", "int8" or "fp8" to quantise the float weights of matrix products, which then stay
 * packed in memory. It needs no samples. Layers that are pinned to a precision keep their weights. */
INGOT_API ingot_status ingot_options_set_weights(ingot_options* options, const char* weights);
/* How many candidate GPU kernels a build times: "none", "quick" (the default), which times those that are likeliest to
 * matter, or "full". It changes speed alone. */
INGOT_API ingot_status ingot_options_set_tuning(ingot_options* options, const char* tuning);
/* Plans for an architecture such as "sm_86", which need not be present, or for a device by its name. An engine built
 * with targets can only be described and saved. */
INGOT_API ingot_status ingot_options_add_target(ingot_options* options, const char* target);
/* Plan number `plan` is tuned for this shape of this input. Plans are numbered from 0, with no gaps. Shapes are hints:
 * any valid shape runs. */
INGOT_API ingot_status ingot_options_set_shape(ingot_options* options, size_t plan, const char* input,
                                               const int64_t* shape, size_t rank);
/* The most device memory that the engine, its contexts and its tuning may hold together; 0, the default, is no limit.
 * What cannot be timed within it is chosen by estimate, and anything else past it fails with INGOT_ERROR_MEMORY. */
INGOT_API ingot_status ingot_options_set_memory_limit(ingot_options* options, size_t bytes);
/* All that memory comes from these, which need a device other than "auto". They are called from any thread that uses
 * the engine or its contexts, until all of those are destroyed. Two NULLs go back to the device's own memory. */
INGOT_API ingot_status ingot_options_set_allocator(ingot_options* options, ingot_allocate_callback allocate,
                                                   ingot_release_callback release, void* user);
/* Any text, for the engine and its file to keep. Ingot does not read it. */
INGOT_API ingot_status ingot_options_set_note(ingot_options* options, const char* note);
/* Whether an engine file with no plan for this device and release is planned again (the default) or refused. */
INGOT_API ingot_status ingot_options_set_replan(ingot_options* options, int allowed);
INGOT_API ingot_status ingot_options_set_log_callback(ingot_options* options, ingot_log_callback callback, void* user);
INGOT_API ingot_status ingot_options_set_progress_callback(ingot_options* options, ingot_progress_callback callback,
                                                           void* user);

/* ---- Accuracy: options for building at a lower precision --------------------------------------------------------- */

/* Puts batch number `batch` in `inputs`, one host tensor for each of the network's inputs, or leaves them NULL if there
 * are no more batches. The tensors stay the caller's, and must last until the next call or the end of the build. A
 * build asks for batches 0, 1, 2... once each, on its own thread. Returns 0 to go on, and anything else to cancel. */
typedef int (*ingot_sample_callback)(void* user, int64_t batch, const ingot_tensor** inputs, size_t input_count);

/* Typical inputs, which the build runs on the CPU: to calibrate "int8" and "fp8", to keep in FP32 what would overflow
 * FP16, and to meet a limit on the error. `batch_count` only serves to show progress, and may be 0. */
INGOT_API ingot_status ingot_options_set_samples(ingot_options* options, ingot_sample_callback callback, void* user,
                                                 int64_t batch_count);
/* "entropy" (the default), "minmax", "percentile" (99.99) or, for instance, "percentile:99.9". */
INGOT_API ingot_status ingot_options_set_calibration_method(ingot_options* options, const char* method);
/* Takes ranges from the text of TensorRT's calibration cache, in place of calibrating. A size of 0 is no cache.
 * Samples win over it, unless Ingot made it with the same weights. */
INGOT_API ingot_status ingot_options_set_calibration_cache(ingot_options* options, const void* text, size_t size);
/* The largest magnitude that a named tensor holds when quantised, whatever calibration or the cache says. With a NULL
 * name, that of every tensor that has no other. A layer whose input has no range, or one of 0, is not quantised. */
INGOT_API ingot_status ingot_options_set_range(ingot_options* options, const char* tensor, double range);
/* Builds the nodes whose names match `pattern` as if the engine's precision were "fp32", "fp16", "bf16", "int8" or
 * "fp8". In a pattern, * stands for any text. Later pins win, and one that matches nothing is a warning. */
INGOT_API ingot_status ingot_options_pin_precision(ingot_options* options, const char* pattern, const char* precision);
/* Raises the precision of enough layers to bring each output's relative L2 error on the first samples within `error`,
 * and logs which. The default, 0, is no limit. */
INGOT_API ingot_status ingot_options_set_max_error(ingot_options* options, double error);

/* Writes the graph after each stage of a build, and each GPU kernel's CUDA and PTX, under a folder. Kernels then have
 * line information, and their layers in their names. NULL or "" turns it off. */
INGOT_API ingot_status ingot_options_set_dump_folder(ingot_options* options, const char* path);
/* Stops the optimiser after this many rewrites and logs the last, so that a faulty one can be found by bisection. The
 * default, -1, is no limit. */
INGOT_API ingot_status ingot_options_set_max_rewrites(ingot_options* options, int64_t count);
/* A layer that has candidate GPU kernels whose names match `pattern` gets one of those. `*` stands for any text. */
INGOT_API ingot_status ingot_options_set_tactics(ingot_options* options, const char* pattern);

/* ---- Engines: a network made ready for a device ------------------------------------------------------------------ */

/* Returns 0 to go on, and anything else to cancel. */
typedef int (*ingot_write_callback)(void* user, const void* data, size_t size);

INGOT_API ingot_status ingot_engine_build(const ingot_network* network, const ingot_options* options,
                                          ingot_engine** engine);
/* Plans an engine's network afresh, for other devices or shapes. A precision that was chosen cannot be changed. */
INGOT_API ingot_status ingot_engine_rebuild(const ingot_engine* source, const ingot_options* options,
                                            ingot_engine** engine);
/* An engine holds machine code: trust it as you would a program. It keeps its own copy of the file. */
INGOT_API ingot_status ingot_engine_load(const char* path, const ingot_options* options, ingot_engine** engine);
INGOT_API ingot_status ingot_engine_load_memory(const void* data, size_t size, const ingot_options* options,
                                                ingot_engine** engine);
INGOT_API void ingot_engine_destroy(ingot_engine* engine);

/* A failure leaves any file at `path` as it was. */
INGOT_API ingot_status ingot_engine_save(const ingot_engine* engine, const char* path);
/* Hands over the same bytes, piece by piece. */
INGOT_API ingot_status ingot_engine_write(const ingot_engine* engine, ingot_write_callback callback, void* user);

INGOT_API size_t ingot_engine_input_count(const ingot_engine* engine);
INGOT_API size_t ingot_engine_output_count(const ingot_engine* engine);
INGOT_API const ingot_value* ingot_engine_input(const ingot_engine* engine, size_t index);
INGOT_API const ingot_value* ingot_engine_output(const ingot_engine* engine, size_t index);
INGOT_API ingot_status ingot_engine_find_input(const ingot_engine* engine, const char* name, size_t* index);
INGOT_API ingot_status ingot_engine_find_output(const ingot_engine* engine, const char* name, size_t* index);
/* The shape of an input that the first plan was tuned for. It has the input's rank. */
INGOT_API const int64_t* ingot_engine_default_shape(const ingot_engine* engine, size_t input);
/* What is known of an output before a run, from the shape of every input and the elements of those `inputs` that are
 * not NULL. `shape` and `largest` have the output's rank, and take its sizes and upper bounds on them, with
 * INGOT_DYNAMIC for what is not known. `elements` takes the output itself if it is small and known, or else NULL. */
INGOT_API ingot_status ingot_engine_infer_output(const ingot_engine* engine, const int64_t* const* input_shapes,
                                                 const ingot_tensor* const* inputs, size_t input_count, size_t output,
                                                 int64_t* shape, int64_t* largest, ingot_tensor** elements);
/* "cuda", "cpu", "reference" or "none". With "cuda" a context's buffers are GPU memory, and otherwise host memory. */
INGOT_API const char* ingot_engine_device(const ingot_engine* engine);
/* Whether all its planning was left to its runs. It then runs only by ingot_context_run, _time and _profile. */
INGOT_API int ingot_engine_is_deferred(const ingot_engine* engine);
/* Waits for all the work on a CUDA stream of the engine's GPU, for callers that have no CUDA library to do it with.
 * It fails if a run that was enqueued on that stream has failed, or any replay of a captured run. */
INGOT_API ingot_status ingot_engine_synchronize(const ingot_engine* engine, void* stream);
/* As it was built with, or "". A rebuilt engine keeps it unless it is given another. */
INGOT_API const char* ingot_engine_note(const ingot_engine* engine);
/* JSON: inputs, outputs, operators, plans, kernels and memory. */
INGOT_API ingot_status ingot_engine_describe(const ingot_engine* engine, ingot_buffer** json);
/* The ranges that ingot_engine_build used, as the text of TensorRT's calibration cache. It is empty if there were none,
 * and for an engine that was loaded or rebuilt. */
INGOT_API ingot_status ingot_engine_calibration_cache(const ingot_engine* engine, ingot_buffer** text);

/* ---- Refitting: new weights for an engine, with no build --------------------------------------------------------- */

/* The weights that can be refitted, in the order of their names. */
INGOT_API size_t ingot_engine_weight_count(const ingot_engine* engine);
INGOT_API const ingot_value* ingot_engine_weight(const ingot_engine* engine, size_t index);
/* Gives NULL if the engine has no value for it yet. The tensor shares its elements, so do not write to them. */
INGOT_API ingot_status ingot_engine_get_weight(const ingot_engine* engine, const char* name, ingot_tensor** tensor);
/* Replaces any of the weights. Each tensor has its weight's shape and type, or for a float32 weight any float type. A
 * failure changes nothing. Other threads may be running the engine: each run has all the old weights or all the new.
 * CUDA graphs that captured a run get the new ones, but must not be replayed during the call. */
INGOT_API ingot_status ingot_engine_refit(const ingot_engine* engine, const char* const* names,
                                          const ingot_tensor* const* tensors, size_t count);
/* The same with the tensors of a safetensors file, or the initializers of an ONNX model. */
INGOT_API ingot_status ingot_engine_refit_file(const ingot_engine* engine, const char* path);
/* External data is looked for under `folder`, and refused if that is NULL. */
INGOT_API ingot_status ingot_engine_refit_memory(const ingot_engine* engine, const void* data, size_t size,
                                                 const char* folder);
/* A copy that lacks those weights, and can only be described, refitted and saved. Once it is loaded, it runs when
 * refits have given it all of them. */
INGOT_API ingot_status ingot_engine_without_weights(const ingot_engine* source, ingot_engine** engine);

/* ---- Contexts: the working memory of one run at a time. Inputs and outputs are in the engine's order. ------------ */

/* Returns device memory for an output once its shape is known, or NULL to fail the run. NULL is fine for 0 bytes. The
 * rank is lower than the output's if a Squeeze that names no axes has met a size of 1. */
typedef void* (*ingot_output_allocator)(void* user, size_t output, const int64_t* shape, size_t rank, size_t bytes);

/* Returns non-zero to stop a run, which then fails with INGOT_ERROR_CANCELLED. */
typedef int (*ingot_cancel_callback)(void* user);

INGOT_API ingot_status ingot_context_create(const ingot_engine* engine, ingot_context** context);
INGOT_API void ingot_context_destroy(ingot_context* context);

/* Takes what the engine logs during this context's runs: that a layer has overflowed FP16, and is now in FP32. */
INGOT_API ingot_status ingot_context_set_log_callback(ingot_context* context, ingot_log_callback callback, void* user);
/* A long run calls it about ten times a second, between kernels, on the calling thread. */
INGOT_API ingot_status ingot_context_set_cancel_callback(ingot_context* context, ingot_cancel_callback callback,
                                                         void* user);

/* The simple way: executes on host tensors, and makes a new tensor for each output. */
INGOT_API ingot_status ingot_context_run(ingot_context* context, const ingot_tensor* const* inputs, size_t input_count,
                                         ingot_tensor** outputs, size_t output_count);

/* Needed before ingot_context_enqueue for each input with dynamic sizes. It lasts until it is set again. */
INGOT_API ingot_status ingot_context_set_input_shape(ingot_context* context, size_t input, const int64_t* shape,
                                                     size_t rank);
/* For the input shapes now set. A size that depends on data is INGOT_DYNAMIC until a run, and then that run's. */
INGOT_API ingot_status ingot_context_output_shape(ingot_context* context, size_t output, int64_t* shape, size_t rank);
/* Starts a run on the caller's buffers in the device's memory. `stream` is a CUDA stream of the primary context, or
 * NULL. On a GPU it returns without waiting, unless a size or a branch depends on data. An output may overlap no other
 * buffer. A NULL output is asked of the output allocator, and one whose size depends on data must be NULL.
 *
 * A run can fail on the GPU after this has returned, through an index out of range or an overflow of FP16. The next
 * call that runs, waits or checks then fails with that error, once, and does nothing else. */
INGOT_API ingot_status ingot_context_enqueue(ingot_context* context, const void* const* inputs, size_t input_count,
                                             void* const* outputs, size_t output_count, void* stream);
/* The same, but it waits for the stream. So it gives this run's own failure, and if FP16 overflows it moves those
 * layers to FP32 and runs again, asking the allocator again too. On the CPU ingot_context_enqueue does just this. */
INGOT_API ingot_status ingot_context_execute(ingot_context* context, const void* const* inputs, size_t input_count,
                                             void* const* outputs, size_t output_count, void* stream);
/* Waits for the runs that this context has enqueued, and fails if one of them has. */
INGOT_API ingot_status ingot_context_wait(ingot_context* context);
/* Fails if an enqueued run, or a replay of a captured one, has failed so far. Otherwise it costs nothing, and does not
 * wait: call it after your own wait. */
INGOT_API ingot_status ingot_context_check(ingot_context* context);
INGOT_API ingot_status ingot_context_set_output_allocator(ingot_context* context, ingot_output_allocator allocator,
                                                          void* user);

/* The working memory that the input shapes now set need. */
INGOT_API ingot_status ingot_context_arena_bytes(ingot_context* context, size_t* bytes);
/* Works in the caller's device memory, aligned to 256 bytes, from now on; NULL goes back to the context's own. An arena
 * holds nothing between runs, so contexts that run in turn may share one. */
INGOT_API ingot_status ingot_context_set_arena(ingot_context* context, void* memory, size_t bytes);

/* Makes an output the next run's input, kept on the device: a recurrent state, a key-value cache. It starts as zeros.
 * Both keep their places in every list: pass NULL for them, and ingot_context_run gives NULL for the output. */
INGOT_API ingot_status ingot_context_link_state(ingot_context* context, size_t output, size_t input);
INGOT_API ingot_status ingot_context_reset_state(ingot_context* context);
INGOT_API ingot_status ingot_context_set_state(ingot_context* context, size_t input, const ingot_tensor* tensor);
INGOT_API ingot_status ingot_context_get_state(ingot_context* context, size_t input, ingot_tensor** tensor);

/* Copies the inputs to the device, warms up, and gives the time of each of `repeats` runs. */
INGOT_API ingot_status ingot_context_time(ingot_context* context, const ingot_tensor* const* inputs, size_t input_count,
                                          double* milliseconds, size_t repeats);
/* JSON: the device, the arena and the kernels for the input shapes now set. */
INGOT_API ingot_status ingot_context_describe(ingot_context* context, ingot_buffer** json);
/* The same for these inputs, with each kernel's median time over `repeats` runs. */
INGOT_API ingot_status ingot_context_profile(ingot_context* context, const ingot_tensor* const* inputs,
                                             size_t input_count, size_t repeats, ingot_buffer** json);

/* ---- The system: what `ingot doctor` shows. Versions are as CUDA numbers them: 12040 is 12.4. -------------------- */

/* JSON: the NVIDIA driver and its GPUs. Fails, with the cure, if no driver works. */
INGOT_API ingot_status ingot_system_describe_driver(ingot_buffer** json);
/* Finds a function, such as "cuMemAlloc_v2", in that driver, which is then initialised. It gives NULL if there is none.
 */
INGOT_API ingot_status ingot_system_find_driver_function(const char* name, void** function);
/* JSON: the names of the NVRTC libraries that a build would try, in order. It opens none of them. */
INGOT_API ingot_status ingot_system_list_nvrtc(ingot_buffer** json);
/* JSON: whether one of those compiles for a target such as "sm_86" and for a driver's version, or 0 for any. */
INGOT_API ingot_status ingot_system_describe_nvrtc(const char* name, const char* target, int32_t driver_version,
                                                   ingot_buffer** json);

#ifdef __cplusplus
}
#endif

#endif
