"""Runs examples/photos, and checks that Python, Node and a browser say what the example says.

usage: photos_test.py train FOLDER PROGRAM [WEIGHTS PHOTOS]    without those, on made-up ones
       photos_test.py page FOLDER
"""

import functools
import http.server
import json
import os
import queue
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/photos"

NODE_HOST = """
import { readFileSync } from "fs";
import { load } from "./web/classifier.mjs";
const [width, height] = process.argv.slice(1).map(Number);
const classify = await load(readFileSync("web/classifier.wasm"));
for (const { name, share } of classify({ data: readFileSync(0), width, height }))
  console.log(share, name);
"""

# It chooses the photo in the page as a person would, and sends back what the page then shows.
VISITOR = """<!doctype html><meta charset="utf-8"><iframe src="web/index.html"></iframe>
<script type="module">
const find = (name) => document.querySelector("iframe").contentDocument.querySelector(name);
const until = async (holds) => {
  while (!holds() && !find("p")?.textContent.startsWith("Cannot"))
    await new Promise((done) => setTimeout(done, 50));
};
await until(() => find("input")?.disabled === false);
const chosen = new DataTransfer();
chosen.items.add(new File([await (await fetch("photo")).blob()], "photo.jpg"));
find("input").files = chosen.files;
find("input").dispatchEvent(new Event("change"));
await until(() => find("li"));
const lines = [find("p"), ...find("ul").children].map((each) => each.textContent);
await fetch("shown", { method: "POST", body: lines.join("\\n") });
</script>
"""


def output_of(*command, **options):
    arguments = [str(each) for each in command]
    return subprocess.check_output(arguments, **options).decode().splitlines()


def compare(who, lines, folder):
    def shares(texts):
        return {name: float(share) for share, name in (text.split(" ", 1) for text in texts)}

    found, expected = shares(lines), shares((folder / "expected").read_text().splitlines())
    assert found.keys() == expected.keys(), (who, found, expected)
    difference = max(abs(found[name] - expected[name]) for name in expected)
    print(f"{who}: within {difference:.1e} of {expected}")
    assert difference < 2e-5


def write_weights(path):
    """Writes a random ResNet-18 without its head, as safetensors."""
    random, tensors = np.random.default_rng(0), {}

    def layer(convolution, norm, *shape):
        scale = np.float32(np.prod(shape[1:]) ** -0.5)
        tensors[f"{convolution}.weight"] = random.standard_normal(shape, np.float32) * scale
        for name, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            tensors[f"{norm}.{name}"] = np.full(shape[0], value, np.float32)
        tensors[f"{norm}.num_batches_tracked"] = np.array(0, np.int64)

    layer("conv1", "bn1", 64, 3, 7, 7)
    inputs = 64
    for stage, width in enumerate((64, 128, 256, 512), 1):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            layer(f"{block}.conv1", f"{block}.bn1", width, inputs, 3, 3)
            layer(f"{block}.conv2", f"{block}.bn2", width, width, 3, 3)
            if inputs != width:
                layer(f"{block}.downsample.0", f"{block}.downsample.1", width, inputs, 1, 1)
            inputs = width
    header, end = {}, 0
    for name, array in tensors.items():
        dtype = "F32" if array.dtype == np.float32 else "I64"
        offsets = [end, end := end + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    data = b"".join(array.tobytes() for array in tensors.values())
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write_photos(folder):
    """Writes noise of three tints and many sizes, stored sideways as a phone does."""
    random, exif = np.random.default_rng(0), Image.Exif()
    exif[274] = 6
    for channel, name in enumerate(("<b>red", "green", "blå")):
        (folder / name).mkdir(parents=True)
        for number in range(5):
            pixels = random.integers(0, 128, (150 + 40 * number, 500, 3), np.uint8)
            pixels[40:, 100:, channel] += 120
            Image.fromarray(pixels).save(folder / name / f"{number}.jpg", exif=exif)


def train(folder, program, weights=None, photos=None):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    options = []
    if weights is None:
        weights, photos = folder / "weights.safetensors", folder / "photos"
        write_weights(weights)
        write_photos(photos)
        options = ["--epochs", 2, "--batch", 4, "--lr", 1e-5]
    lines = output_of(program, weights, photos, folder, *options)
    print(*lines, sep="\n")
    photo, *expected = [line for line in lines if not line.startswith("epoch ")]
    (folder / "expected").write_text("\n".join(expected))
    shutil.copy(photo, folder / "photo")
    assert len(list(folder.glob("events.out.tfevents.*"))) == 1

    model = folder / "classifier.weft"
    compare("Python", output_of(sys.executable, EXAMPLE / "classify.py", model, photo), folder)
    output_of(EXAMPLE / "web/build", folder)
    image = ImageOps.exif_transpose(Image.open(photo)).convert("RGBA")
    node = ["node", "--input-type=module", "--eval", NODE_HOST, *image.size]
    compare("Node", output_of(*node, cwd=folder, input=image.tobytes()), folder)


def page(folder):
    if shutil.which("chromium") is None:
        print("skipped: there is no chromium, which `tools/setup clients` installs")
        sys.exit(77)
    (folder / "visitor.html").write_text(VISITOR)
    shown = queue.Queue()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            shown.put(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    handler = functools.partial(Handler, directory=folder)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = ["--headless", "--no-sandbox", "--disable-gpu", f"--user-data-dir={profile}"]
        flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        address = f"http://127.0.0.1:{server.server_port}/visitor.html"
        command = ["chromium", *flags, address]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0) as browser:
            try:
                status, *lines = shown.get(timeout=120).splitlines()
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
    print(status)
    compare("Chromium", lines, folder)


if __name__ == "__main__":
    {"train": train, "page": page}[sys.argv[1]](Path(sys.argv[2]).resolve(), *sys.argv[3:])
