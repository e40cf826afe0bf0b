// The running sums along the last axis, and each row's total. It needs no C library.

#include <weft/c_api.h>

void weft_custom_running_sum(const weft_kernel_call* call) {
  const weft_tensor* x = &call->inputs[0];
  int64_t rows = 1;
  for (int axis = 0; axis + 1 < x->rank; ++axis) rows *= x->shape[axis];
  const int64_t columns = x->shape[x->rank - 1];
  const float* terms = (const float*)x->data;
  float *sums = (float*)call->outputs[0].data, *totals = (float*)call->outputs[1].data;
  for (int64_t row = call->task; row < rows; row += call->tasks) {
    float* sum = (float*)call->scratch;
    *sum = 0;
    for (int64_t i = row * columns; i < (row + 1) * columns; ++i) sums[i] = *sum += terms[i];
    totals[row] = *sum;
  }
}
