/* A driver with no GPU behind it: memory is the host's, and kernels do nothing. conftest.py builds it, chooses which
 * entry points it exports, and gives `succeed` the names of those that are not defined here.
 *
 * STAND_IN_FAILURE="FUNCTION N" makes the Nth call of a function fail. At exit it reports what was not released. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

#ifndef GPUS
#define GPUS 1
#endif
#ifndef ARCHITECTURE
#define ARCHITECTURE 86
#endif
#ifndef INIT_STATUS
#define INIT_STATUS 0
#endif

enum { out_of_memory = 2, stub_library = 34, no_binary = 209, ptx_too_new = 222, launch_failed = 719 };

static int live_resources;

static int is_told_to_fail(const char* function) {
  static int calls;
  const char* order = getenv("STAND_IN_FAILURE");
  const size_t length = strlen(function);
  return order && strncmp(order, function, length) == 0 && ++calls == atoi(order + length);
}

static int acquire(const char* function, void** handle, size_t bytes) {
  if (is_told_to_fail(function)) return out_of_memory;
  *handle = calloc(1, bytes);
  ++live_resources;
  return 0;
}

static int release(void* handle) {
  free(handle);
  --live_resources;
  return 0;
}

__attribute__((destructor)) static void report_leaks(void) {
  if (live_resources != 0) fprintf(stderr, "stand-in: %d resources leaked\n", live_resources);
}

int succeed(void) { return 0; }
int cuInit(unsigned flags) { return INIT_STATUS; }

int cuDriverGetVersion(int* version) {
  *version = VERSION;
  return INIT_STATUS == stub_library ? stub_library : 0;
}

int cuGetErrorName(int status, const char** name) {
  *name = status == out_of_memory   ? "CUDA_ERROR_OUT_OF_MEMORY"
          : status == launch_failed ? "CUDA_ERROR_LAUNCH_FAILED"
                                    : NULL;
  return *name == NULL;
}

int cuGetErrorString(int status, const char** meaning) {
  *meaning = status == out_of_memory ? "out of memory" : status == launch_failed ? "unspecified launch failure" : NULL;
  return *meaning == NULL;
}

int cuDeviceGetCount(int* count) {
  *count = GPUS;
  return 0;
}

int cuDeviceGetName(char* name, int length, int device) {
  snprintf(name, (size_t)length, "Stand-in GPU");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  switch (attribute) {
    case 16: *value = 8; return 0;       /* multiprocessors */
    case 38: *value = 1 << 16; return 0; /* cache bytes */
    case 75: *value = ARCHITECTURE / 10; return 0;
    case 76: *value = ARCHITECTURE % 10; return 0;
    case 81: /* shared bytes, in all and for a block */
    case 97: *value = 99 * 1024; return 0;
    default: *value = 0; return 0;
  }
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  if (is_told_to_fail(__func__)) return out_of_memory;
  *context = &live_resources;
  ++live_resources;
  return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device) { return release(NULL); }

int cuMemAlloc_v2(void** memory, size_t bytes) { return acquire(__func__, memory, bytes); }
int cuMemFree_v2(void* memory) { return release(memory); }
int cuMemAllocHost_v2(void** memory, size_t bytes) { return acquire(__func__, memory, bytes); }
int cuMemHostAlloc(void** memory, size_t bytes) { return acquire(__func__, memory, bytes); }
int cuMemFreeHost(void* memory) { return release(memory); }
int cuStreamCreate(void** stream, unsigned flags) { return acquire(__func__, stream, 1); }
int cuStreamDestroy_v2(void* stream) { return release(stream); }
int cuEventCreate(void** event, unsigned flags) { return acquire(__func__, event, 1); }
int cuEventDestroy_v2(void* event) { return release(event); }
int cuGraphCreate(void** graph, unsigned flags) { return acquire(__func__, graph, 1); }
int cuGraphDestroy(void* graph) { return release(graph); }
int cuGraphInstantiate_v2(void** instance) { return acquire(__func__, instance, 1); }
int cuGraphExecDestroy(void* instance) { return release(instance); }
int cuModuleUnload(void* module) { return release(module); }

/* Like a real driver, it refuses PTX from a later compiler, or for a later GPU. */
int cuModuleGetFunction(void** function, void* module) {
  *function = module;
  return 0;
}

int cuModuleLoadData(void** module, const char* image) {
  const char* release_note = strstr(image, "release ");
  const char* target = strstr(image, ".target sm_");
  int major = 0;
  int minor = 0;
  if (release_note && sscanf(release_note, "release %d.%d", &major, &minor) == 2 &&
      1000 * major + 10 * minor > VERSION) {
    return ptx_too_new;
  }
  if (target && atoi(target + strlen(".target sm_")) > ARCHITECTURE) return no_binary;
  return acquire(__func__, module, 1);
}

static int copy(void* to, const void* from, size_t bytes) {
  memmove(to, from, bytes);
  return 0;
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }
int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes) { return copy(to, from, bytes); }

int cuMemsetD32Async(void* to, unsigned word) { return copy(to, &word, sizeof word); }

int cuMemHostGetDevicePointer_v2(void** on_device, void* on_host) {
  *on_device = on_host;
  return 0;
}

int cuLaunchKernel(void) { return is_told_to_fail(__func__) ? launch_failed : 0; }
int cuGraphLaunch(void) { return is_told_to_fail(__func__) ? launch_failed : 0; }

int cuEventElapsedTime(float* milliseconds) {
  *milliseconds = 1;
  return 0;
}
