"""The engine. It knows no geometry: a `Family` supplies that, in the terms of `contract`."""
