"""Writes fixtures.safetensors: what PyTorch, or NumPy for the types it lacks, makes of each op.

Run it with a Python that has torch, numpy and safetensors. An op has the name of its row in
families/. A sample is a named list of operands, which ops share. The file holds

    @SAMPLE/0, ...       the operands
    OP/SAMPLE/y0, ...    the results
    OP/SAMPLE/g0, ...    the gradient of each float operand, for the cotangents of `cotangent`

Where weft differs from PyTorch on purpose, numerics_test.cpp has the example instead.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from pins import algorithms, elementwise, layers, structured
from pins.recording import TENSORS


def main():
    np.seterr(all="ignore")
    torch.manual_seed(0)
    elementwise.elementwise_samples()
    structured.structured_samples()
    elementwise.arithmetic()
    elementwise.functions()
    elementwise.activations()
    structured.reductions()
    structured.creation()
    structured.movement()
    structured.indexing()
    structured.contractions()
    layers.convolutions()
    layers.pooling()
    layers.attention()
    algorithms.subscripts()
    algorithms.linalg()
    algorithms.fourier()
    algorithms.sequences()
    dense = {
        name: x.detach().clone(memory_format=torch.contiguous_format) for name, x in TENSORS.items()
    }
    versions = {"made_with": f"torch {torch.__version__}, numpy {np.__version__}"}
    save_file(dense, Path(__file__).with_name("fixtures.safetensors"), versions)


if __name__ == "__main__":
    main()
