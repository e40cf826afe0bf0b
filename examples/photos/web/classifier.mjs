// Calls classifier.wasm on a photo's pixels, in a browser or in Node.

const side = 224;

/** For each position of a resized axis, the first pixel that it takes and the weights from there on. */
function taps(from) {
  const scale = from / side, width = Math.max(scale, 1);
  return Array.from({ length: side }, (_, i) => {
    const centre = (i + 0.5) * scale;
    const first = Math.max(Math.round(centre - width), 0), end = Math.min(Math.round(centre + width), from);
    const weights = Array.from({ length: end - first }, (_, k) => 1 - Math.abs(first + k + 0.5 - centre) / width);
    const total = weights.reduce((a, b) => a + b);
    return { first, weights: weights.map((weight) => weight / total) };
  });
}

/** Does what `data::resize` did in training. A canvas would resize in a way of its own. */
function resize({ data, width, height }, image) {
  const down = taps(height), across = taps(width), sums = new Float64Array(width);
  for (let channel = 0, next = 0; channel < 3; ++channel) {
    for (const row of down) {
      sums.fill(0);
      row.weights.forEach((weight, k) => {
        for (let x = 0; x < width; ++x) sums[x] += weight * data[4 * ((row.first + k) * width + x) + channel];
      });
      for (const { first, weights } of across)
        image[next++] = weights.reduce((sum, weight, k) => sum + weight * sums[first + k], 0) / 255;
    }
  }
}

/** Returns a function from RGBA pixels, as in an `ImageData`, to the name and the probability of each class. */
export async function load(bytes) {
  const model = (await WebAssembly.instantiate(bytes)).instance.exports;
  const text = (address) => {
    const rest = new Uint8Array(model.memory.buffer, address);
    return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
  };
  return (pixels) => {
    resize(pixels, new Float32Array(model.memory.buffer, model.image_address(), 3 * side * side));
    const status = model.classify();
    if (status !== 0) throw new Error(text(model.error_text(status)));
    return Array.from({ length: model.class_count() }, (_, i) => ({
      name: text(model.class_name(i)),
      share: model.class_share(i),
    }));
  };
}
