/* An NVRTC that knows the architectures and options of one VERSION, and makes empty kernels at once.
 *
 * It fails to compile any source that holds the text in STAND_IN_REJECT. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stand_in.h"

enum { invalid_option = 5, compilation_failed = 6, text_size = 128 };

typedef struct {
  int rejected;
  char log[text_size];
  char ptx[text_size];
} Program;

static const int architectures[] = {
#if VERSION < 13000
    60, 70,
#endif
    75, 80,
#if VERSION >= 11010
    86,
#endif
#if VERSION >= 11080
    89, 90,
#endif
};
enum { architecture_count = sizeof architectures / sizeof *architectures };

int nvrtcVersion(int* major, int* minor) {
  *major = VERSION / 1000;
  *minor = VERSION % 1000 / 10;
  return 0;
}

const char* nvrtcGetErrorString(int status) { return "NVRTC_ERROR"; }

int nvrtcGetNumSupportedArchs(int* count) {
  *count = architecture_count;
  return 0;
}

int nvrtcGetSupportedArchs(int* list) {
  memcpy(list, architectures, sizeof architectures);
  return 0;
}

int nvrtcCreateProgram(Program** program, const char* source) {
  const char* reject = getenv("STAND_IN_REJECT");
  *program = calloc(1, sizeof(Program));
  (*program)->rejected = reject && strstr(source, reject);
  return 0;
}

int nvrtcDestroyProgram(Program** program) {
  free(*program);
  return 0;
}

int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  int wanted = 0;
  for (int index = 0; index < count; ++index) sscanf(options[index], "--gpu-architecture=%*[a-z]_%d", &wanted);
  int known = 0;
  for (int index = 0; index < architecture_count; ++index) known |= architectures[index] == wanted;
  if (!known || program->rejected) {
    strcpy(program->log, known ? "kernel.cu(1): error: the stand-in rejects this kernel"
                               : "nvrtc: error: invalid value for --gpu-architecture (-arch)");
    return known ? compilation_failed : invalid_option;
  }
  snprintf(program->ptx, text_size, "// release %d.%d\n.target sm_%d\n", VERSION / 1000, VERSION % 1000 / 10, wanted);
  return 0;
}

static int tell_size(const char* text, size_t* size) {
  *size = strlen(text) + 1;
  return 0;
}

static int tell(const char* text, char* to) {
  strcpy(to, text);
  return 0;
}

int nvrtcGetProgramLogSize(Program* program, size_t* size) { return tell_size(program->log, size); }
int nvrtcGetProgramLog(Program* program, char* log) { return tell(program->log, log); }
int nvrtcGetPTXSize(Program* program, size_t* size) { return tell_size(program->ptx, size); }
int nvrtcGetPTX(Program* program, char* ptx) { return tell(program->ptx, ptx); }
int nvrtcGetCUBINSize(Program* program, size_t* size) { return tell_size("\177ELF", size); }
int nvrtcGetCUBIN(Program* program, char* cubin) { return tell("\177ELF", cubin); }
