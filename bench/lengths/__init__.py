"""MiniLM on texts of mixed lengths, beside ONNX Runtime."""
