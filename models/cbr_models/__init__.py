"""Text encoders on onnxruntime and tokenizers. A schema's `[search]` keys choose among them."""
