// usage: stream RECURRENT.weft
//
// A sequence fed in chunks through the C API must give what it gives whole.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/c_api.h>

enum { steps = 16, chunk = 4, features = 8, width = 24 };

static void expect(weft_status status) {
  if (status == WEFT_OK) return;
  puts(weft_last_error());
  exit(1);
}

static void feed(weft_context* context, int64_t count, float* x, float* states) {
  const int64_t x_shape[] = {count, features}, states_shape[] = {count, 1, width};
  const weft_tensor input = {x, WEFT_F32, 2, x_shape}, output = {states, WEFT_F32, 3, states_shape};
  expect(weft_context_run(context, "feed", &input, 1, &output, 1));
}

int main(int argc, char** argv) {
  weft_executable* model = NULL;
  weft_context* context = NULL;
  expect(weft_executable_load(argv[argc - 1], 0, &model));
  expect(weft_context_create(model, NULL, &context));
  weft_executable_free(model);

  float x[steps * features], whole[steps * width], chunked[steps * width], size = 0;
  for (int i = 0; i < steps * features; ++i) x[i] = sinf(i);
  feed(context, steps, x, whole);
  expect(weft_context_reset(context, NULL));
  for (int i = 0; i < steps; i += chunk) feed(context, chunk, x + i * features, chunked + i * width);
  weft_context_free(context);

  int wrong = 0;
  for (int i = 0; i < steps * width; ++i) {
    wrong += !(fabsf(whole[i] - chunked[i]) < 1e-6F);
    size += fabsf(whole[i]) / (steps * width);
  }
  printf("%d states differ; their mean size is %.2f\n", wrong, size);
  return wrong > 0 || size < 0.1;
}
