"""The checks of tools/check-models: weft beside ONNX Runtime, on real models."""
