"""Each model's file has the frozen value that users get, and the `Family` that tells the engine how to fit it."""
