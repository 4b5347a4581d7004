/* Builds y = relu(x * w) in C, and uses each handle after those that it came from are destroyed. */

#include <ingot/ingot.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(int condition, int line) {
  if (condition) return;
  fprintf(stderr, "line %d failed; the last error is: %s\n", line, ingot_last_error());
  exit(1);
}

#define EXPECT(condition) expect(condition, __LINE__)
#define CHECK(call) EXPECT((call) == INGOT_OK)

static const ingot_value* add(ingot_network* network, const char* type, const ingot_value** inputs, size_t count) {
  ingot_node* node;
  const ingot_value* result;
  CHECK(ingot_node_create(type, &node));
  CHECK(ingot_network_add_node(network, node, inputs, count, &result, 1));
  ingot_node_destroy(node);
  return result;
}

static ingot_engine* build(void) {
  const int64_t input_shape[] = {INGOT_DYNAMIC, 2};
  const char* size_names[] = {"batch", NULL};
  const int64_t weight_shape[] = {2, 3};
  const float weights[] = {1, 2, -3, 4, 5, -6};
  ingot_network* network;
  ingot_tensor* tensor;
  const ingot_value* operands[2];
  ingot_options* options;
  ingot_engine* engine;

  CHECK(ingot_network_create(&network));
  CHECK(ingot_network_add_input(network, "x", INGOT_FLOAT32, input_shape, size_names, 2, &operands[0]));
  CHECK(ingot_tensor_create(INGOT_FLOAT32, weight_shape, 2, weights, &tensor));
  CHECK(ingot_network_add_constant(network, NULL, tensor, &operands[1]));
  ingot_tensor_destroy(tensor);
  operands[0] = add(network, "MatMul", operands, 2);
  EXPECT(strcmp(ingot_value_size_text(operands[0], 0), "batch") == 0 && ingot_value_shape(operands[0])[1] == 3);
  CHECK(ingot_network_add_output(network, "y", add(network, "Relu", operands, 1)));

  CHECK(ingot_options_create(&options));
  CHECK(ingot_options_set_device(options, "cpu"));
  CHECK(ingot_engine_build(network, options, &engine));
  ingot_options_destroy(options);
  ingot_network_destroy(network);
  return engine;
}

static void null_arguments_are_errors(void) {
  ingot_engine* engine;
  ingot_context* context;
  EXPECT(ingot_engine_build(NULL, NULL, &engine) == INGOT_ERROR_INVALID && engine == NULL);
  EXPECT(strstr(ingot_last_error(), "`network` is NULL") != NULL);
  EXPECT(ingot_engine_load(NULL, NULL, &engine) == INGOT_ERROR_INVALID);
  EXPECT(ingot_context_create(NULL, &context) == INGOT_ERROR_INVALID);
  EXPECT(ingot_context_enqueue(NULL, NULL, 0, NULL, 0, NULL) == INGOT_ERROR_INVALID);
  EXPECT(ingot_network_create(NULL) == INGOT_ERROR_INVALID);
  EXPECT(ingot_engine_input_count(NULL) == 0 && ingot_engine_input(NULL, 0) == NULL);
  ingot_engine_destroy(NULL);
}

int main(void) {
  const int64_t shape[] = {2, 2};
  const float x[] = {1, 1, -1, 0};
  const float y[] = {5, 7, 0, 0, 0, 3};
  ingot_engine* engine = build();
  ingot_context* context;
  ingot_tensor* input;
  ingot_tensor* output;

  CHECK(ingot_context_create(engine, &context));
  ingot_engine_destroy(engine);
  CHECK(ingot_tensor_wrap(INGOT_FLOAT32, shape, 2, x, &input));
  CHECK(ingot_context_run(context, (const ingot_tensor**)&input, 1, &output, 1));
  ingot_context_destroy(context);
  ingot_tensor_destroy(input);

  EXPECT(ingot_tensor_bytes(output) == sizeof y);
  for (int index = 0; index < 6; ++index) EXPECT(((float*)ingot_tensor_data(output))[index] == y[index]);
  ingot_tensor_destroy(output);

  null_arguments_are_errors();
  return 0;
}
