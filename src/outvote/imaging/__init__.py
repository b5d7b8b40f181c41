"""Images as arrays: gray values, smoothing, pyramids, bilinear sampling and gradients. It knows no files."""
