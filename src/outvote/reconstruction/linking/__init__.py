"""From images to features, and to the matches and tracks that link them."""
