"""ONNX Runtime with bound inputs and outputs, trying its fused ops beside the standard ones."""

import numpy as np
import onnxruntime

from harness import zoo
from harness.peers.onnx_graphs import GRAPHS, Graphs
from harness.rows import TRAINING_ROWS, Array, Arrays
from harness.workload import Build, Workload, aligned, unable


def bound_session(model: bytes, inputs: Arrays, threads: int) -> Workload:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    out = aligned(np.zeros_like(session.run(None, inputs)[0]))
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output(
        session.get_outputs()[0].name, "cpu", 0, out.dtype, out.shape, out.ctypes.data
    )

    def call() -> Array:
        session.run_with_iobinding(binding)
        return out

    return Workload(call)


def sessions(graphs: Graphs) -> Build:
    def build(arrays: Arrays, threads: int) -> list[Workload]:
        given, models = graphs(arrays)
        inputs = {name: aligned(array) for name, array in given.items()}
        return [bound_session(model, inputs, threads) for model in models]

    return build


def exported(name: str) -> Build:
    """Offers the export as it is, and with the attention and norms that a session does not fuse."""

    def build(arrays: Arrays, threads: int) -> list[Workload]:
        # These take seconds to import, which no other row should pay.
        import onnx_ir
        from onnxscript.rewriter.ort_fusions import optimize_for_ort

        workloads = sessions(GRAPHS[name])(arrays, threads)
        fused, fusions = optimize_for_ort(onnx_ir.load(zoo.export(name).onnx))
        if any(fusions.values()):
            model = onnx_ir.to_proto(fused).SerializeToString()
            workloads.append(bound_session(model, {"x": aligned(arrays["x"])}, threads))
        return workloads

    return build


WORKLOADS: dict[str, Build] = {
    **{row: sessions(graphs) for row, graphs in GRAPHS.items()},
    **{name: exported(name) for name in zoo.MODELS},
    "attention_f64": unable("it has no attention in f64"),
    **dict.fromkeys(TRAINING_ROWS, unable("its package does not train")),
}
