"""Quantised ONNX files in weft, ONNX Runtime and OpenVINO."""
