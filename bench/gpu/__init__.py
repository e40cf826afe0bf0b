"""The GPU benchmarks: weft beside PyTorch, eager and compiled. tools/gpu_pack runs them."""
