"""Says what a photo shows: python classify.py OUTPUT/classifier.weft PHOTO"""

import sys

import numpy as np
import weft
from PIL import Image, ImageOps


def main(model_path: str, photo_path: str) -> None:
    model = weft.load(model_path)
    (entry,) = model.entries
    *_, rows, columns = entry.inputs[0].shape

    # As in training, the photo is turned upright and resized as floats.
    photo = ImageOps.exif_transpose(Image.open(photo_path)).convert("RGB")
    size, method = (columns, rows), Image.Resampling.BILINEAR
    planes = [np.asarray(plane.convert("F").resize(size, method)) for plane in photo.split()]
    image = np.array([planes], np.float32) / 255

    shares = model.run(image=image)["classes"][0]
    for share, column in zip(shares, entry.outputs[0].columns, strict=True):
        print(f"{share:.6f} {column.name}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
