// Two compiled models in one program, with no runtime.

#include <math.h>
#include <stdio.h>

#include "dense.h"
#include "recurrent.h"

static int faults_of_dense(void) {
  static _Alignas(64) char workspace[DENSE_WORKSPACE_BYTES];
  float x[3 * 70], y[3 * 50];
  for (int i = 0; i < 3 * 70; ++i) x[i] = i % 11 - 4;
  int faults = dense_run(workspace, x, y) != 0;
  for (int row = 0; row < 3; ++row) {
    for (int j = 0; j < 50; ++j) {
      float sum = 0;
      for (int i = 0; i < 70; ++i) sum += x[row * 70 + i] * (i - j);
      faults += y[row * 50 + j] != fmaxf(sum, 0);
    }
  }
  return faults;
}

static int faults_of_recurrent(void) {
  static _Alignas(64) char workspace[RECURRENT_WORKSPACE_BYTES], state[RECURRENT_STATE_BYTES];
  float x[16 * 8], whole[16 * 24], chunked[16 * 24], size = 0;
  for (int i = 0; i < 16 * 8; ++i) x[i] = sinf(i);
  recurrent_reset(state);
  int faults = recurrent_run_feed_16x8(workspace, state, x, whole) != 0;
  recurrent_reset(state);
  for (int i = 0; i < 16; i += 4)
    faults += recurrent_run_feed_4x8(workspace, state, x + i * 8, chunked + i * 24) != 0;
  for (int i = 0; i < 16 * 24; ++i) {
    faults += !(fabsf(whole[i] - chunked[i]) < 1e-6F);
    size += fabsf(whole[i]) / (16 * 24);
  }
  return faults + (size < 0.1);
}

int main(void) {
  const int dense = faults_of_dense(), recurrent = faults_of_recurrent();
  printf("faults: %d in the dense model, %d in the recurrent one\n", dense, recurrent);
  return dense + recurrent > 0;
}
