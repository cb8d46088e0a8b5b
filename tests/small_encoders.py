"""Small networks with random weights, stored as timm and sentence-transformers store theirs, and data for them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

COLOURS = {"red": (200, 60, 50), "green": (60, 190, 70), "blue": (50, 70, 210)}
TOPICS = {
    "heart": "the patient has chest pain with a fast pulse and high blood pressure",
    "lung": "she was short of breath had a dry cough and could not sleep well",
}
CELLS = ["dataset=images", "dataset.path=cells", "embedding.model=network", "embedding.size=32"]
NOTES = ["dataset=table", "dataset.path=notes.csv", "embedding.model=reader"]


def store_network(folder="network", seed=0, **preprocessing):
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(seed)
    network = timm.create_model("test_resnet").eval()
    Path(folder).mkdir(exist_ok=True)
    save_file(network.state_dict(), f"{folder}/model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": network.pretrained_cfg | preprocessing}
    Path(folder, "config.json").write_text(json.dumps(config))
    return network


def store_reader(folder="reader", **settings):
    """Store a model that knows the words of TOPICS, and reads 32 tokens at once."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(TOPICS.values()).split()))]
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(words), max_position_embeddings=32, **sizes)).save_pretrained(folder)
    BertTokenizer(vocab={word: at for at, word in enumerate(words)}, model_max_length=32).save_pretrained(folder)
    model = SentenceTransformer(folder, device="cpu", **settings)
    model.save(folder, create_model_card=False)
    return model


def picture(seed, colour=(128, 128, 128), size=(48, 40)):
    """A smooth picture of its own, around one colour."""
    coarse = np.random.default_rng(seed).normal(colour, 30, (12, 12, 3)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(coarse).resize(size)


def write_cells(folder="cells", labelled=6, unlabelled=10, seed=0):
    """Write so many images of each colour into its folder, and into unlabelled/. Return each file's colour."""
    rng, truth = np.random.default_rng(seed), {}
    for number in range(3 * (labelled + unlabelled)):
        colour = list(COLOURS)[number % 3]
        name = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 8)) + ".png"
        path = Path(folder, colour if number < 3 * labelled else "unlabelled", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        picture((seed, number), COLOURS[colour]).save(path)
        truth[name] = colour
    return truth


def notes(n=60, labelled=20, seed=0):
    rng, topics = np.random.default_rng(seed), np.resize(list(TOPICS), n)
    texts = [" ".join(rng.choice(TOPICS[topic].split(), rng.integers(8, 14))) for topic in topics]
    return pd.DataFrame({"report": texts, "label": np.where(np.arange(n) < labelled, topics, "")})
