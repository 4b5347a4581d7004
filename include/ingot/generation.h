/* Generating tokens with a language model. The rules at the top of ingot.h hold here too. */
#ifndef INGOT_GENERATION_H
#define INGOT_GENERATION_H

#include <ingot/ingot.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ingot_request ingot_request;
typedef struct ingot_generator ingot_generator;

/* ---- Requests: a prompt, and how to continue it ------------------------------------------------------------------ */

/* By default each new token is the likeliest, and none stops the request. */
INGOT_API ingot_status ingot_request_create(const int32_t* prompt, size_t count, int64_t max_new_tokens,
                                            ingot_request** request);
INGOT_API void ingot_request_destroy(ingot_request* request);
/* A temperature of 0 takes the likeliest token. A top_k of 0 and a top_p of 1 keep every token. A request's draws
 * follow from its seed alone, whatever runs beside it. */
INGOT_API ingot_status ingot_request_set_sampling(ingot_request* request, double temperature, int64_t top_k,
                                                  double top_p, uint64_t seed);
INGOT_API ingot_status ingot_request_set_stop_tokens(ingot_request* request, const int32_t* tokens, size_t count);
/* Gives an input that the generator cannot fill, such as an encoder's result, for a batch of one. */
INGOT_API ingot_status ingot_request_set_input(ingot_request* request, const char* name, const ingot_tensor* tensor);

/* ---- Generators: run requests together, while others join and leave ---------------------------------------------- */

typedef int32_t ingot_finish;
enum {
  INGOT_FINISH_NONE = 0,   /* More tokens will follow. */
  INGOT_FINISH_STOP = 1,   /* The token is one of the request's stop tokens. */
  INGOT_FINISH_LENGTH = 2, /* It has max_new_tokens, or has filled the model's context or the whole cache. */
  INGOT_FINISH_ERROR = 3   /* There is no token. */
};

typedef struct ingot_token_event {
  uint64_t request;
  int32_t token;
  ingot_finish finish;
  const char* error; /* NULL unless the request has failed. */
} ingot_token_event;

/* The most requests that run at once, the most tokens of one step, and the most tokens that the cache holds. For each,
 * 0 is the default: 64 and 1,024 on a GPU, 16 and 256 on the CPU, and a cache that grows while there is memory. */
INGOT_API ingot_status ingot_options_set_generation_limits(ingot_options* options, int64_t max_batch,
                                                           int64_t step_tokens, int64_t cache_tokens);

/* Plans a step of the engine's model, which takes about as long as a build. It runs on the engine's device, or on that
 * of the options if the engine has none. */
INGOT_API ingot_status ingot_generator_create(const ingot_engine* engine, const ingot_options* options,
                                              ingot_generator** generator);
INGOT_API void ingot_generator_destroy(ingot_generator* generator);
/* JSON: the device, whether the cache is paged, the vocabulary, the longest prompt, and the bytes for each token. */
INGOT_API ingot_status ingot_generator_describe(const ingot_generator* generator, ingot_buffer** json);

/* Queues a request, and gives a number for it. One that could never run fails here, and leaves the others alone. */
INGOT_API ingot_status ingot_generator_submit(ingot_generator* generator, const ingot_request* request, uint64_t* id);
/* The request has no more events. It is no error if it has ended already. */
INGOT_API ingot_status ingot_generator_cancel(ingot_generator* generator, uint64_t id);
/* How many requests wait or run. */
INGOT_API size_t ingot_generator_pending(const ingot_generator* generator);
/* Starts the requests that there is room for, and runs the model once. Each running request has one event, unless it
 * has more prompt to read. The events last until the next step. */
INGOT_API ingot_status ingot_generator_step(ingot_generator* generator, const ingot_token_event** events,
                                            size_t* count);

#ifdef __cplusplus
}
#endif

#endif
