"""Time the encoders against their libraries' bare loops, and a fit against SetFit. Run it alone, with FEWLABEL_DATA.

    python scripts/bench_encoders.py encoding setfit memory

`setfit` needs that package. Every figure is from an empty cache.
"""

import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fewlabel
from fewlabel.encoders.embedding import PretrainedEmbedding
from fewlabel.encoders.hub import model_folder

SUITE = Path(os.environ["FEWLABEL_DATA"], "suite")
TEXT_MODEL, IMAGE_MODEL, SIDE = "intfloat/e5-small-v2", "timm/vit_small_patch14_dinov2.lvd142m", 168


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def compare(name, ours, bare):
    """Each is called with a part's number. Part 0 loads the network, and is not timed."""
    times = np.array([[seconds(call, part) for call in (ours, bare)] for part in range(3)])[1:].sum(axis=0)
    print(f"{name}: {times[0]:.1f} s against {times[1]:.1f} s, a ratio of {times[0] / times[1]:.2f}")


def encoding(scratch):
    import timm
    import torch
    from PIL import Image
    from sentence_transformers import SentenceTransformer

    texts = pd.read_csv(SUITE / "text/tweet_emotion.csv.gz")
    parts = [texts[:40], texts[40:640], texts[640:1240]]
    reader = SentenceTransformer(str(model_folder(TEXT_MODEL)), model_kwargs={"use_kernels": False})
    compare(
        "1,200 texts",
        lambda part: PretrainedEmbedding(TEXT_MODEL).transform(fewlabel.read_table(parts[part]).examples),
        lambda part: reader.encode(list(parts[part].text), prompt="query: "),
    )
    with tarfile.open(SUITE / "images/colorectal.tar.gz") as tar:
        tar.extractall(scratch, filter="data")
    files = sorted(Path(scratch, "colorectal").rglob("*.jpg"))
    for part, some in enumerate([files[:20], files[20:1220:5], files[21:1221:5]]):
        Path(scratch, str(part)).mkdir()
        for file in some:
            file.rename(Path(scratch, str(part), file.name))
    network = timm.create_model(f"local-dir:{model_folder(IMAGE_MODEL)}", pretrained=True, img_size=SIDE).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network) | {"input_size": SIDE})

    @torch.inference_mode()
    def bare(part):
        for batch in np.array_split(sorted(Path(scratch, str(part)).iterdir()), 8):
            network(torch.stack([transform(Image.open(file).convert("RGB")) for file in batch]))

    def ours(part):
        images = fewlabel.read_images(Path(scratch, str(part)), to_label=True).examples
        PretrainedEmbedding(IMAGE_MODEL, SIDE).transform(images)

    compare("480 images, with reading and checking them", ours, bare)


def setfit(scratch):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    table = pd.read_csv(SUITE / "text/ag_news.csv.gz")[:1000]
    labelled = table.groupby("label").head(8)
    data = fewlabel.read_table(table.assign(label=labelled.label))
    times = {
        f"estimate={estimate}": min(seconds(fewlabel.fit, data, estimate=estimate, verbose=False) for _ in "ab")
        for estimate in (False, True)
    }
    model = SetFitModel.from_pretrained(str(model_folder(TEXT_MODEL)))
    arguments = TrainingArguments(output_dir=scratch, report_to="none", save_strategy="no")
    trainer = Trainer(model, arguments, train_dataset=Dataset.from_pandas(labelled, preserve_index=False))
    theirs = seconds(trainer.train)
    for name, ours in times.items():
        print(f"fit with {name}: {ours:.2f} s against SetFit's {theirs:.0f} s, {theirs / ours:.0f} times as fast")


def memory(scratch):
    """The texts are short, so that a CPU can encode them. Those of one step are all that is held at once."""
    rng, questions = np.random.default_rng(0), pd.read_csv(SUITE / "text/trec.csv.gz")
    table = questions.sample(100_000, replace=True, random_state=0, ignore_index=True)
    table["text"] = table.text.str.split().str[:4].str.join(" ") + " " + rng.permutation(len(table)).astype(str)
    table.assign(label=table.label[:120]).to_csv(Path(scratch, "texts.csv"), index=False)
    data = ["dataset=table", "dataset.path=texts.csv", "method=auto", "protocol.repeats=1", "workers=1", "out=study"]
    for words in (["run", *data], ["fit", *data], ["predict", "study/model", "texts.csv"], ["suggest", *data]):
        command = [sys.executable, "-m", "fewlabel", *words]
        took = seconds(subprocess.run, command, cwd=scratch, check=True, capture_output=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"{words[0]} on 100,000 texts: {took:.0f} s, and at most {peak:.2f} GiB so far", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["FEWLABEL_CACHE"] = scratch
            {"encoding": encoding, "setfit": setfit, "memory": memory}[name](scratch)
