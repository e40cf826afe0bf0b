"""The part of tools/check-clients that needs TensorBoard and the published ResNet-18."""

import gzip
import json
import math
import re
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import photos_test
from huggingface_hub import hf_hub_download
from PIL import Image

FASHION = Path("/usr/share/datasets/fashion-mnist")


def check_archives(folder):
    for name in ("stored.npz", "compressed.npz"):
        with np.load(folder / name) as archive:
            found = {key: (str(each.dtype), each.tolist()) for key, each in archive.items()}
        assert found == {
            "größe": ("int16", [[1, 2, 3], [4, 5, 6]]),
            "empty": ("float32", []),
            "flag": ("bool", True),
        }, found
    assert np.load(folder / "none.npz").files == []


def write_photos(folder):
    """Writes 40 JPEG files each of four classes of Fashion-MNIST."""

    def read(name, offset):
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, -1, offset)

    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read("t10k-labels-idx1-ubyte.gz", 8)
    for label, name in {1: "trouser", 4: "coat", 7: "sneaker", 8: "bag"}.items():
        (folder / name).mkdir(parents=True)
        for i, image in enumerate(images[labels == label][:40]):
            photo = Image.fromarray(image).convert("RGB").resize((300 + 5 * i, 280))
            photo.save(folder / name / f"{i}.jpg", progressive=i % 2 == 0)


def check_served(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path, **query):
        with opener.open(f"{address}data/{path}?{urllib.parse.urlencode(query)}") as response:
            return json.load(response)

    def points(run, tag):
        return [(step, value) for _, step, value in get("plugin/scalars/scalars", run=run, tag=tag)]

    for _ in range(60):
        tags = get("plugin/histograms/tags")
        if "constant" in tags.get("files/run", {}) and "photos" in tags:
            break
        time.sleep(1)
    time.sleep(2)
    curve = points("files/run", "Verlust/größe")
    assert curve == [(step, step if step < 5 else -step) for step in range(8)], curve
    ((step, value),) = points("files/run", "diverged")
    assert step == 2**40 and math.isnan(float(value))
    for tag, count, ends in (("weights", 4, (-1, 2)), ("constant", 3, (0, 0))):
        ((_, _, buckets),) = get("plugin/histograms/histograms", run="files/run", tag=tag)
        assert sum(each[2] for each in buckets) == count, buckets
        assert (buckets[0][0], buckets[-1][1]) == ends, buckets

    loss, accuracy = points("photos", "loss"), points("photos", "accuracy")
    print(f"TensorBoard: {len(loss)} steps from {loss[0]} to {loss[-1]}, accuracy {accuracy}")
    assert loss[-1][1] < loss[0][1] / 2 and accuracy[-1][1] > 0.9


def check_tensorboard(folder, *options):
    command = [Path(sys.executable).with_name("tensorboard"), "--logdir", folder, *options]
    command += ["--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+/", line) for line in server.stderr)
            check_served(next(filter(None, found))[0])
        finally:
            server.terminate()


def main(work):
    check_archives(work / "files")
    write_photos(work / "fashion")
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    photos_test.train(work / "photos", "build/bin/photos", weights, work / "fashion")
    photos_test.page(work / "photos")
    # It has one reader in Rust and one in Python.
    for is_fast in ("true", "false"):
        check_tensorboard(work, f"--load_fast={is_fast}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
