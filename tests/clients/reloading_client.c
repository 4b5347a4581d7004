/* Loads the library, uses it and unloads it many times, as a host of plug-ins may. */

#include <dlfcn.h>
#include <ingot/ingot.h>
#include <stdio.h>

/* Looks a function up in `library`, with the type that the header gives it. */
#define FIND(function)            \
  (((union {                      \
     void* address;               \
     __typeof__(function)* call;  \
   }){dlsym(library, #function)}) \
       .call)

/* Builds y = -x for two threads, and runs it. */
static int use(void* library) {
  const int64_t shape[] = {1};
  const float x = 3;
  ingot_network* network = NULL;
  ingot_node* node = NULL;
  ingot_options* options = NULL;
  ingot_engine* engine = NULL;
  ingot_context* context = NULL;
  const ingot_value* values[2];
  float y = 0;
  const void* input = &x;
  void* output = &y;
  const int failed = FIND(ingot_network_create)(&network) || FIND(ingot_node_create)("Neg", &node) ||
                     FIND(ingot_network_add_input)(network, "x", INGOT_FLOAT32, shape, NULL, 1, &values[0]) ||
                     FIND(ingot_network_add_node)(network, node, &values[0], 1, &values[1], 1) ||
                     FIND(ingot_network_add_output)(network, "y", values[1]) || FIND(ingot_options_create)(&options) ||
                     FIND(ingot_options_set_device)(options, "cpu") || FIND(ingot_options_set_threads)(options, 2) ||
                     FIND(ingot_engine_build)(network, options, &engine) ||
                     FIND(ingot_context_create)(engine, &context) ||
                     FIND(ingot_context_enqueue)(context, &input, 1, &output, 1, NULL);
  FIND(ingot_network_destroy)(network);
  FIND(ingot_node_destroy)(node);
  FIND(ingot_options_destroy)(options);
  FIND(ingot_engine_destroy)(engine);
  FIND(ingot_context_destroy)(context);
  return !failed && y == -x;
}

int main(int count, char** words) {
  if (count != 2) return 2;
  for (int round = 0; round < 1000; ++round) {
    void* library = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
    if (!library || !use(library) || dlclose(library) != 0) {
      fprintf(stderr, "round %d failed\n", round);
      return 1;
    }
  }
  return 0;
}
