// Where the slider starts. The package also measures the pixels, in keras_symsr/imaging/strength.py.

const SMOOTHED_STEP = 5;

// The mean quantiser step at a JPEG's five lowest frequencies, or 0 for another kind of file.
function jpegStep(bytes) {
  for (let at = 2; bytes[0] === 0xff && bytes[at] === 0xff; at += 2 + 256 * bytes[at + 2] + bytes[at + 3]) {
    if (bytes[at + 1] === 0xdb) return bytes.subarray(at + 6, at + 11).reduce((sum, step) => sum + step, 0) / 5;
  }
  return 0;
}

export async function likelyStrength(file) {
  const bytes = new Uint8Array(await file.slice(0, 1 << 20).arrayBuffer());
  return Math.round(1.2 * (/webp|avif|hei[cf]/.test(file.type) ? SMOOTHED_STEP : jpegStep(bytes)) ** 0.7);
}
