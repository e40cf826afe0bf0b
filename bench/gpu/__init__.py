"""The GPU benchmarks: weft beside PyTorch, eager and compiled. tests/pack/gpu_pack runs them."""
