// The page's side of keras_symsr/inference/hidden.py: hidden colour must not bleed into the rest, nor edges ring.

const TRUSTED_RATIO = 4;

// For each of the four channels, the sum over the square around each pixel.
function boxSums(samples, width, height, radius) {
  for (const [step, length] of [[4, width], [4 * width, height]]) {
    const sums = new Float64Array(samples.length);
    for (let n = 0; n < samples.length; n++) {
      const place = Math.floor(n / step) % length, last = Math.min(radius, length - 1 - place);
      for (let shift = -Math.min(radius, place); shift <= last; shift++) sums[n] += samples[n + shift * step];
    }
    samples = sums;
  }
  return samples;
}

// Gives transparent and faint pixels the mean of the visible colour around them, in place.
export function fillHiddenColour({ data, width, height }, radius) {
  const weighted = Float64Array.from(data, (sample, n) => (n % 4 < 3 ? sample * data[n | 3] : sample));
  const near = boxSums(weighted, width, height, 1), far = boxSums(weighted, width, height, radius);
  for (let alpha = 3; alpha < data.length; alpha += 4) {
    const sums = near[alpha] ? near : far, trust = Math.min(1, TRUSTED_RATIO * 9 * data[alpha] / (near[alpha] || 1));
    for (let n = alpha - 3; n < alpha; n++) data[n] = trust * data[n] + (1 - trust) * sums[n] / (sums[alpha] || 1);
  }
}

// Whether the 5x5 pixels around one are equally opaque.
export function isEvenAround({ data, width, height }, column, row) {
  const own = data[4 * (row * width + column) + 3];
  for (let y = Math.max(0, row - 2); y <= Math.min(height - 1, row + 2); y++) {
    for (let x = Math.max(0, column - 2); x <= Math.min(width - 1, column + 2); x++) {
      if (data[4 * (y * width + x) + 3] !== own) return false;
    }
  }
  return true;
}
