"""One partition as one ONNX model, for a game, the JVM or a browser."""
