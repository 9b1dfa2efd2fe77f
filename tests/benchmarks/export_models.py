"""Export a Hugging Face model that has no ONNX file. It needs torch, transformers and onnx.

python tests/benchmarks/export_models.py MODEL FOLDER
"""

import shutil
import sys

import torch
import transformers
from huggingface_hub import snapshot_download

INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        return self.model(**dict(zip(INPUTS, inputs, strict=True)))[0]


def main(name, folder):
    source = snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    scores = "Classification" in transformers.AutoConfig.from_pretrained(source).architectures[0]
    kind = transformers.AutoModelForSequenceClassification if scores else transformers.AutoModel
    output, by_token = "logits" if scores else "last_hidden_state", {0: "batch", 1: "length"}
    tokens = torch.ones(2, 7, dtype=torch.long)
    torch.onnx.export(
        FirstOutput(kind.from_pretrained(source, attn_implementation="eager")).eval(),
        (tokens, tokens.tril(4), tokens * 0),
        f"{folder}/model.onnx",
        input_names=INPUTS,
        output_names=[output],
        dynamic_axes=dict.fromkeys(INPUTS, by_token)
        | {output: {0: "batch"} if scores else by_token},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
