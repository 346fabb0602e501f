"""This project against PyTorch and ONNX Runtime, side by side. docs/performance.md gives the method."""
