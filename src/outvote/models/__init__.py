"""One file a model: the frozen value that users get, and the `Family` that tells the engine how to find it."""
