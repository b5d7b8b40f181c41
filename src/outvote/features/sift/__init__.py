"""SIFT features (Lowe 2004): blobs of any size, described by the slopes around them."""
