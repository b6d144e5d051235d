"""What a PyTorch user would write to classify one photo."""

import argparse

parser = argparse.ArgumentParser(description=__doc__)
for argument in ("network", "size", "weights", "photo"):
    parser.add_argument(argument)
args = parser.parse_args()

import torch
from PIL import Image
from torchvision.transforms import functional

from scripts.benchmark.peer_networks import build

model = build(args.network).eval()
model.load_state_dict(torch.load(args.weights))
x = functional.to_tensor(Image.open(args.photo).convert("RGB").resize((int(args.size),) * 2))
with torch.inference_mode():
    print(
        model(functional.normalize(x, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))[None]).softmax(1).max(1)
    )
