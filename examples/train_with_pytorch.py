"""A PyTorch loop: python train_with_pytorch.py DATASET"""

import sys

import torch

from tensorshard.reader import open_dataset

torch.manual_seed(0)
data = open_dataset(sys.argv[1])
layers = (
    torch.nn.Conv2d(3, 8, 3),
    torch.nn.ReLU(),
    torch.nn.AdaptiveMaxPool2d(1),
    torch.nn.Flatten(),
    torch.nn.Linear(8, len(data.classes)),
)
model = torch.nn.Sequential(*layers)
optimizer = torch.optim.Adam(model.parameters(), 0.02)

if __name__ == "__main__":
    loader = torch.utils.data.DataLoader(
        data.source("train"), 16, shuffle=True, num_workers=2, collate_fn=data.collate
    )
    for _ in range(5):
        for batch in loader:
            images = torch.from_numpy(batch["image"]).permute(0, 3, 1, 2) / 127.5 - 1
            loss = torch.nn.functional.cross_entropy(
                model(images), torch.from_numpy(batch["label"])
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    print(f"loss {loss.item():.3f}")
